import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { eventually, scratchFolder } from '../../lab/processes';
import { CUSTOM_KINDS, definitionOf, pluralOf } from './manifests';
import { startRegistry } from './registry';
import { watchAll } from './watch';
import { ACCOUNT_FILES, BOX, POSTGRES_BIN, VERDICTS } from './workloads';

async function buildBox(node) {
  const users = join(scratchFolder(), 'passwd');
  writeFileSync(users, 'root:x:0:0::/tmp:/bin/sh\nnobody:x:65534:65534::/tmp:/bin/sh\n');
  const settings = [
    `--env=PATH=/bin:${POSTGRES_BIN}:/opt/kubernetes:/usr/bin`,
    `--env=NODE_EXTRA_CA_CERTS=${ACCOUNT_FILES}/ca.crt`,
  ];
  const links = { '/bin/sh': 'busybox', '/lib': 'usr/lib', '/lib64': 'usr/lib64' };
  await node.buildImage(BOX, { '/bin/busybox': '/bin/busybox', '/etc/passwd': users }, settings, links);
}

/** Makes a started node ready for cases. Its control plane must have the settings in `NODE_PLANE`. */
export async function prepareLab(plane, node) {
  mkdirSync(VERDICTS, { recursive: true });
  chmodSync(VERDICTS, 0o777);
  await buildBox(node);
  for (const [apiVersion, kind] of Object.values(CUSTOM_KINDS)) {
    await plane.admin.create(definitionOf([apiVersion, kind]));
    await eventually(() => plane.admin.call('GET', `/apis/${apiVersion}/${pluralOf(kind)}`));
  }
  let registry;
  return {
    ...{ plane, node },
    pods: await watchAll(plane, '/api/v1/pods'),
    events: await watchAll(plane, '/api/v1/events'),
    registry: () => (registry ??= startRegistry(node)),
  };
}
