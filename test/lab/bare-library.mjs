// Lists service accounts twice with @kubernetes/client-node alone, through the kubeconfig that KUBECONFIG names.
import dns from 'node:dns';
import { once } from 'node:events';
import { get } from 'node:https';
import { isIP } from 'node:net';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';

// Only the lab's proxies know the names in these kubeconfigs. A real resolver must not be asked for them.
const { lookup } = dns;
dns.lookup = (host, ...rest) =>
  isIP(host) ? lookup(host, ...rest) : process.nextTick(rest.at(-1), new Error(`It looked up ${host} itself.`));

try {
  const config = new KubeConfig();
  config.loadFromDefault();
  for (let calls = 0; calls < 2; calls++) {
    const options = { headers: { 'user-agent': 'library' } };
    await config.applyToHTTPSOptions(options);
    const url = `${config.getCurrentCluster().server}/api/v1/namespaces/default/serviceaccounts`;
    const [response] = await once(get(url, options), 'response');
    await once(response.resume(), 'end');
    if (response.statusCode !== 200) throw new Error(`The server answered ${response.statusCode}.`);
  }
} catch (error) {
  console.error(error.message);
  process.exit(1);
}
