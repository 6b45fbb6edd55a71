import { FOR_THE_NODE, installFromDebian } from './debian';
import { tool } from './tools';

// Before the suites start, so that downloads show their progress and do not race each other.
try {
  for (const program of ['kube-apiserver', 'helm', 'prometheus', 'gitea', 'python', 'node', 'actionlint'])
    tool(program);
  installFromDebian();
  if (process.argv.includes('--node')) installFromDebian(FOR_THE_NODE);
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
