import { createServer } from 'node:http';
import { parseArgs } from 'node:util';
import { wholeNumber } from '../forwarder/config';
import { probes } from '../forwarder/probes';
import { drainOnSignal, listen, log } from '../forwarder/process';
import { readYamlFile } from '../shared/adapters/files/yaml-file';
import { backendClient } from '../shared/adapters/http/backend-client';
import { kubeClient } from '../shared/adapters/kube/client';
import { ownCluster } from '../shared/adapters/kube/own-cluster';
import { secretRef } from '../shared/engine/kube';
import { FIELD_FORMS } from '../shared/findings/names';
import { clusterInAgentToken } from '../shared/util/tokens';
import { startAgent } from './agent';
import { senderOf } from './backend';
import { Journals } from './journals';
import { describeLimits, type Limits, limitsSchema } from './limits';
import { metricsOf } from './metrics';
import { type TokenSettings, tokensOf } from './tokens';

export const HELP = `Usage: fleetmend agent [options]

Do a back end's inspections and repairs from inside one cluster. It only dials out.

Options:
  --limits <file>      what it may do, whatever the back end says (default: only observe)
  --namespace <name>   where it keeps its journals and tokens (default: fleetmend)
  --kubeconfig <file>  instead of the pod's own account, KUBECONFIG or ~/.kube/config
  --context <name>     instead of the current context
  --port <number>      for /healthz, /readyz and /metrics (default: 7483)
  --host <address>     to listen on (default: 127.0.0.1)
  -h, --help           show this

Variables:
  FLEETMEND_URL               the back end
  FLEETMEND_AGENT_TOKEN       its token; without this, it reads the key "token" of its Secret
  FLEETMEND_ENROLMENT_TOKEN   to register itself, and make its own and the forwarder's Secret,
  FLEETMEND_CLUSTER_NAME      under this name
  FLEETMEND_AGENT_SECRET      default: fleetmend-agent
  FLEETMEND_FORWARDER_SECRET  default: fleetmend-forwarder
  HTTPS_PROXY, NO_PROXY       for the back end, and a kubeconfig's cluster
  NODE_EXTRA_CA_CERTS         a file of further CAs to trust for it`;

const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

function tokenSettingsOf(namespace: string): TokenSettings {
  const [token, enrolmentToken, cluster] = ['AGENT_TOKEN', 'ENROLMENT_TOKEN', 'CLUSTER_NAME'].map((name) =>
    variable(`FLEETMEND_${name}`),
  );
  if (token && !clusterInAgentToken(token))
    throw new Error('FLEETMEND_AGENT_TOKEN is no agent token. One begins with "fmg." and its cluster\'s name.');
  if (enrolmentToken && !FIELD_FORMS.cluster.test(cluster ?? ''))
    throw new Error('To enrol, set FLEETMEND_CLUSTER_NAME to 1 to 100 letters, digits, dots, dashes or underscores.');
  return {
    token,
    agentSecret: secretRef(namespace, variable('FLEETMEND_AGENT_SECRET') ?? 'fleetmend-agent'),
    forwarderSecret: secretRef(namespace, variable('FLEETMEND_FORWARDER_SECRET') ?? 'fleetmend-forwarder'),
    enrolment: enrolmentToken && cluster ? { token: enrolmentToken, cluster } : undefined,
  };
}

function readLimits(file: string | undefined, namespace: string): Limits {
  // Commenting out a list's last entry must not bring back the default, which is wider.
  const whenEmpty = { repairs: [], namespaces: [] };
  const limits = file ? readYamlFile(file, 'limits file', limitsSchema, whenEmpty) : limitsSchema.parse({});
  return { ...limits, protectedNamespaces: [...limits.protectedNamespaces, namespace] };
}

export async function agent(args: string[]): Promise<void> {
  const text = { type: 'string' } as const;
  const options = { limits: text, namespace: text, kubeconfig: text, context: text, port: text, host: text };
  const { values } = parseArgs({ args, options: { ...options, help: { type: 'boolean', short: 'h' } } });
  if (values.help) return console.log(HELP);
  const { namespace = 'fleetmend', host = '127.0.0.1', port = '7483' } = values;
  if (!FIELD_FORMS.namespace.test(namespace)) throw new Error(`--namespace must name a namespace, not "${namespace}".`);
  const url = variable('FLEETMEND_URL');
  if (!url) throw new Error('Set FLEETMEND_URL. "fleetmend agent --help" lists the variables.');
  const call = backendClient(url);
  const settings = tokenSettingsOf(namespace);
  const limits = readLimits(values.limits, namespace);
  const connection = await ownCluster(values.kubeconfig, values.context);
  const kube = kubeClient(connection);

  const server = createServer();
  const address = await listen(server, host, wholeNumber(port, '--port', 0, 65_535));
  log(`Working in ${connection.server}. Probes are on ${address}`);
  log(`Its limits: ${describeLimits(limits)}.`);
  const site = { kube, limits, now: Date.now, journals: new Journals(kube, namespace, Date.now) };
  const running = startAgent(site, senderOf(call, tokensOf(settings, kube, call, log)), log);
  server.on('request', probes({ unready: running.unready, metrics: () => metricsOf(running, limits) }));
  drainOnSignal(running.stop);
}
