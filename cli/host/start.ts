import { watchConfigOf } from '../../forwarder/config';
import { startForwarder } from '../../forwarder/forwarder';
import { drainOnSignal } from '../../forwarder/process';
import { loadWordings } from '../../shared/adapters/files/wordings-file';
import type { TlsFiles } from '../../shared/adapters/http/serving';
import { accessEntriesOf, firstAdmin } from '../../shared/domain/access/holders';
import { createLink } from '../../shared/domain/access/sessions';
import { FLEET } from '../../shared/domain/alerts/alert';
import { type Cluster, clusters, isLocal } from '../../shared/domain/fleet/clusters';
import { changeHealth } from '../../shared/domain/fleet/health';
import { describePause, pauses } from '../../shared/domain/fleet/pauses';
import { registerLocal } from '../../shared/domain/fleet/registration';
import { requestScan } from '../../shared/domain/fleet/scans';
import { typeOf } from '../../shared/domain/notify/sinks/send';
import { applyPolicy } from '../../shared/domain/policy/apply';
import { requestRecheck } from '../../shared/domain/policy/recheck-requests';
import type { Policy } from '../../shared/domain/policy/schema';
import { variableOf } from '../../shared/domain/policy/sinks';
import { CURRENT, currentPolicy, policies, warningsOnVersion } from '../../shared/domain/policy/stored';
import { warningsOn } from '../../shared/domain/policy/warnings';
import type { CorePorts, Log, StateChanged } from '../../shared/domain/ports';
import { allIncidents } from '../../shared/domain/queries/incidents';
import { collection } from '../../shared/domain/store/collection';
import { collect, describeRef, readClusterUid } from '../../shared/engine/kube';
import { mayHaveDeleted } from '../../shared/engine/steps/step-kinds';
import { counted, digest, some } from '../../shared/util/text';
import { iso } from '../../shared/util/time';
import { clusterNameOf, type KubeconfigOptions, openContext } from '../commands/options';
import { policySummary } from '../commands/policy';
import { FILES } from '../data-folder';
import { print } from '../output';
import { readPolicy } from '../policy-file';
import { BACKUP } from './backup';
import { type Host, openHost } from './embedded';
import { postingTo } from './own-forwarder';

export interface ServeOptions extends Partial<TlsFiles> {
  policy?: string;
  dataDir: string;
  host: string;
  port: number;
}

export interface RunOptions extends ServeOptions, KubeconfigOptions {
  enforce?: boolean;
  label?: Record<string, string>;
}

const say = (message: string): void => print(`${iso(Date.now()).slice(0, 19)}Z ${message}`);

function line(message: string, fields: Record<string, unknown> = {}): void {
  say([message, ...Object.entries(fields).map(([name, value]) => `${name}=${JSON.stringify(value)}`)].join(' '));
}

const log: Log = { info: line, error: line, trace: () => {}, count: () => {} };

function onEvent({ incident, cluster, to, target, summary, reason }: StateChanged): void {
  if (to === 'open') return;
  const isNews = ['observed', 'awaiting-approval', 'needs-human', 'repairing'].includes(to) && summary !== reason;
  say(`${incident} ${cluster} ${to}: ${isNews ? summary : `${describeRef(target)}.`} ${reason}`);
}

async function reportLostKey(ports: CorePorts, fleet: Cluster[], dataDir: string): Promise<void> {
  const sealed = fleet.filter(({ access }) => access).map(({ name }) => name);
  if (sealed.length === 0) return;
  say(
    `The ${FILES.sealingKey} of ${dataDir} was missing, so a new one was made, and the credentials of ${counted(sealed.length, 'cluster')} cannot be read: ${some(sealed)}. Put the old key back and restart, or register each cluster again.`,
  );
  for (const name of sealed) await changeHealth(ports, name, ({ api }) => ({ api: { ...api, probeAt: ports.now() } }));
}

const hosts = collection<{ observeOnly: boolean }>('hosts');

/** A process that only observed has left enforced clusters' incidents as observed, and their next recheck may be hours off. */
async function noteMode(ports: CorePorts, observeOnly: boolean): Promise<void> {
  const wasObserving = (await hosts.get(ports, 'last'))?.observeOnly ?? false;
  if (wasObserving === observeOnly) return;
  await requestRecheck(ports);
  await hosts.update(ports, 'last', () => ({ observeOnly }));
}

async function open(
  options: ServeOptions,
  policy: Policy | undefined,
  { isExclusive = false, observeOnly = false },
): Promise<Host> {
  const host = await openHost({ ...options, isExclusive, env: process.env, log, onEvent });
  if (policy) await applyPolicy(host.ports, policy, '--policy');
  const [stored, inForce] = [await policies.get(host.ports, CURRENT), await currentPolicy(host.ports)];
  say(`The API is on ${host.url}, with its data in ${options.dataDir}.`);
  if (stored) say(`The policy has ${policySummary(inForce)}, applied by ${stored.by} at ${iso(stored.at)}.`);
  else say('The default policy is in force.');
  const fleet = await collect(clusters.all(host.ports));
  for (const warning of [...(await warningsOnVersion(host.ports)), ...warningsOn(inForce)]) say(warning);
  if (host.isKeyNew) await reportLostKey(host.ports, fleet, options.dataDir);
  if (host.isKeyNew && !stored && fleet.length === 0) say('That folder is new, so no cluster is registered yet.');
  const pause = await pauses.get(host.ports, FLEET);
  if (pause) say(`${describePause(pause)} To end that, run "fleetmend resume".`);
  // A scan finds the patches that were made after the backup.
  if (pause?.by === BACKUP) for (const { name } of fleet) await requestScan(host.ports, name);
  await noteMode(host.ports, observeOnly);
  if ((await host.ports.slack()).chat && !inForce.slack.channel)
    say('A Slack token is set, but the policy has no slack.channel.');
  for (const sink of inForce.sinks ?? [])
    if (!process.env[variableOf(sink)] && !typeOf(sink).isCredentialOptional)
      say(`The sink ${sink.name} can be sent nothing until ${variableOf(sink)} is set.`);
  const namesAnyone = accessEntriesOf(inForce).some(({ groups, people = [] }) => groups.length + people.length > 0);
  if ((await host.ports.identityProvider()) && !namesAnyone)
    say(
      'Single sign-on is set up, but nobody can sign in until the policy names a group or a person under "access" or "teams".',
    );
  return host;
}

export async function serve(options: ServeOptions): Promise<void> {
  const host = await open(options, options.policy ? readPolicy(options.policy) : undefined, {});
  host.start();
  drainOnSignal(host.stop);
  say('The console is at that address too. For a link that signs you in, run "fleetmend console".');
}

/** Many kubeconfigs say "default". One cluster's runs must never be resumed in another. */
async function unclaimedName(ports: CorePorts, context: string, server: string): Promise<string> {
  const name = clusterNameOf(context);
  const known = await clusters.get(ports, name);
  return !known || (known.server === server && isLocal(known)) ? name : `${name}-${digest(server, 6)}`;
}

export async function run(options: RunOptions): Promise<void> {
  const policy = options.policy ? readPolicy(options.policy) : undefined;
  const config = watchConfigOf(process.env, options.host);
  if (process.env.FLEETMEND_WORDINGS) loadWordings(process.env.FLEETMEND_WORDINGS);
  const { kube, connection, name: context } = await openContext(options);
  const host = await open(options, policy, { isExclusive: true, observeOnly: !options.enforce });
  const { server } = connection;
  const name = await unclaimedName(host.ports, context, server);
  const token = await registerLocal(host.ports, {
    name,
    server,
    uid: await readClusterUid(kube),
    mode: options.enforce ? 'enforce' : 'observe',
    labels: options.label ?? {},
  });
  const forwarder = startForwarder(connection, postingTo(host.ingest, token), config, say);
  const { unready } = host.ports;
  Object.assign(host.ports, {
    local: { name, kube },
    observeOnly: !options.enforce,
    unready: async () => (await unready?.()) ?? forwarder.unready(),
  });
  const cutOff = options.enforce
    ? []
    : await collect(allIncidents(host.ports, { state: ['repairing'] }), ({ runs }) => runs.some(mayHaveDeleted));
  const link = await createLink(host.ports, await firstAdmin(host.ports));
  host.start();
  drainOnSignal(() => forwarder.stop().then(host.stop));
  const exception =
    cutOff.length > 0
      ? `, except to put back a Secret that ${some(cutOff.map(({ id }) => id))} may have left deleted`
      : '';
  say(
    `Watching ${name} at ${server}. ${options.enforce ? 'Repairs are on.' : `Nothing will be written${exception}; add --enforce to repair.`}`,
  );
  say(`This link opens the console, and signs in once as admin: ${host.url}${link.path}`);
}
