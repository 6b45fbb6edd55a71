import { X509Certificate } from 'node:crypto';
import { stringify } from 'yaml';
import { takeCredentials } from '../../shared/domain/credentials/update';
import { inventories } from '../../shared/domain/fleet/inventories';
import { changesSince } from '../../shared/engine/credentials/changes';
import { certificate, jwt } from './certificates';
import { base64 } from './kube-api';
import { object, workload } from './manifests';
import { PULL, TLS } from './stage';

export const secret = (path, values, fields = {}, metadata = {}) =>
  object(
    'Secret',
    path,
    { data: Object.fromEntries(Object.entries(values).map(([key, value]) => [key, base64(value)])), ...fields },
    metadata,
  );

function keystoreOf(pem) {
  const { raw } = new X509Certificate(pem);
  const length = Buffer.from(raw.length.toString(16).padStart(8, '0'), 'hex');
  const head = Buffer.from('feedfeed0000000200000001000000020001610000000000000000', 'hex');
  return Buffer.concat([head, Buffer.from('\0\x05X.509'), length, raw, Buffer.alloc(20)]);
}

/** A Secret for each form that a certificate or token can take. Each with a number in its name ends in that many days. */
export async function expiringSecrets(namespace) {
  const lasting = await certificate({ until: 900 });
  const [leaf, ca] = [
    (until) => certificate({ host: 'shop.example', issuer: lasting, until }),
    (until) => certificate({ until }),
  ];
  const pair = ({ cert, key }) => ({ 'tls.crt': cert, 'tls.key': key });
  const kubeconfig = stringify({
    contexts: [{ name: 'it', context: { user: 'it', cluster: 'it' } }],
    users: [{ name: 'it', user: { 'client-certificate-data': base64((await leaf(5)).cert) } }],
  });
  const login = { auths: { 'registry.example': { auth: base64(`robot:${jwt(-1, 7)}`) } } };
  const each = {
    'tls-1': [pair(await leaf(1)), { type: TLS }],
    'its-ca-2': [{ ...pair(await leaf(200)), 'ca.crt': (await ca(2)).cert }, { type: TLS }],
    'signer-3': [pair(await ca(3))],
    'no-key-4': [{ 'client.pem': (await leaf(4)).cert }],
    'kubeconfig-5': [{ value: kubeconfig }],
    'jwt-6': [{ token: jwt(-1, 6) }],
    'registry-7': [{ '.dockerconfigjson': JSON.stringify(login) }, { type: PULL }],
    'in-json-8': [{ config: JSON.stringify({ tlsClientConfig: { certData: base64((await leaf(8)).cert) } }) }],
    'in-yaml-9': [{ 'app.yaml': stringify({ tls: { certificate: (await leaf(9)).cert } }) }],
    'escaped-10': [{ 'app.json': JSON.stringify({ certificate: (await leaf(10)).cert }) }],
    'header-11': [{ authorization: `Bearer ${jwt(-1, 11)}` }],
    'der-12': [{ 'server.der': new X509Certificate((await leaf(12)).cert).raw }],
    'keystore-13': [{ 'truststore.jks': keystoreOf((await ca(13)).cert) }],
    'second-of-two-15': [{ 'all.pem': (await certificate({ host: 'other.example' })).cert + (await leaf(15)).cert }],
    'one-line-16': [{ '.env': `CERT="${(await leaf(16)).cert.replaceAll('\n', ' ')}"` }],
    'trusted-17': [{ 'trusted.pem': (await leaf(17)).cert.replaceAll('CERTIFICATE', 'TRUSTED CERTIFICATE') }],
    'no-context-18': [{ value: stringify({ contexts: [], users: [{ name: 'it', user: { token: jwt(-1, 18) } }] }) }],
    'renewed-200': [{ 'all.pem': (await leaf(19)).cert + (await leaf(200)).cert }],
    'odd-claims': [{ token: `eyJh.${Buffer.from('{"exp":{"valueOf":1,"toString":1}}').toString('base64url')}.c2ln` }],
    'replaced-ca-900': [{ 'ca.crt': (await ca(14)).cert + lasting.cert }],
  };
  return Object.entries(each).map(([name, [values, fields]]) => secret(`${namespace}/${name}`, values, fields));
}

/** Creates a pod, and says as a kubelet would that its container started some seconds from now. */
export async function runningPod(admin, path, spec, seconds = 0, metadata = {}) {
  const manifest = workload('Pod', path, spec);
  const pod = await admin.create({ ...manifest, metadata: { ...manifest.metadata, ...metadata } });
  const state = { running: { startedAt: new Date(Date.now() + seconds * 1000).toISOString() } };
  const container = { name: 'main', image: 'stand-in', imageID: '', ready: true, restartCount: 0, state };
  await admin.update({ ...pod, status: { phase: 'Running', containerStatuses: [container] } }, '/status');
}

/** Gives the back end a cluster's credentials as scans would, and returns how many scans that took. */
export async function scanned(ports, cluster, items, bytes = 190_000) {
  for (let scans = 1; ; scans++) {
    const known = (await inventories.get(ports, cluster))?.versions ?? [];
    if (!(await takeCredentials(ports, cluster, changesSince(known, { items, unreadKinds: [] }, bytes)))) return scans;
  }
}

/** A cluster's worth, in 50 namespaces. A quarter are certificates, a tenth are unused, and one in 50 is stale. */
export function madeUpCredentials(count, now, seed = 0) {
  return Array.from({ length: count }, (_, at) => {
    const [namespace, name] = [`apps-${at % 50}`, `service-${at}-credentials`];
    const [user, lot] = [{ kind: 'Deployment', namespace, name: `service-${at}` }, Math.floor(at / 50) + seed];
    const isUnused = lot % 10 === 1;
    const expiresAt = new Date(now + (((at * 7919 + seed * 104_729) % 9000) - 50) * 864_000).toISOString();
    return {
      ...{ kind: 'Secret', namespace, name, holds: 'other', producer: `Helm release service-${at}` },
      ...{ usage: isUnused ? 'unused' : 'used', users: isUnused ? [] : [{ ...user, via: 'variable' }] },
      ...(lot % 4 === 0 && { key: 'tls.crt', holds: 'certificate', expiresAt, producer: `Certificate service-${at}` }),
      ...((at + lot) % 50 === 0 &&
        !isUnused && { staleIn: [{ ...user, pods: 2, changedAt: new Date(now).toISOString(), isSure: true }] }),
    };
  });
}
