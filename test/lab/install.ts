import { installFromDebian } from './debian';
import { tool } from './tools';

// Before the suites start, so that downloads show their progress and do not race each other.
try {
  for (const program of ['kube-apiserver', 'helm', 'prometheus', 'gitea', 'python', 'node']) tool(program);
  installFromDebian();
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
