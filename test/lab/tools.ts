import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';

export const KUBERNETES_VERSION = process.env.FLEETMEND_LAB_KUBERNETES || '1.34';

const TOOLSETS = {
  kubernetes: {
    folder: `kubernetes-${KUBERNETES_VERSION}`,
    packages: [`kubernetes-server=${KUBERNETES_VERSION}`, `kubernetes-client=${KUBERNETES_VERSION}`, 'etcd'],
    programs: ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kubectl', 'kubelet', 'kube-scheduler'],
  },
  clients: { folder: 'clients', packages: ['kubernetes-helm=4', 'jq'], programs: ['helm', 'jq'] },
  aws: {
    folder: 'aws',
    packages: ['moto=5', 'flask', 'flask-cors', 'jsonpath-ng', 'cfn-lint=1'],
    programs: ['python'],
  },
  prometheus: { folder: 'prometheus', packages: ['prometheus'], programs: ['prometheus'] },
  gitea: { folder: 'gitea', packages: ['gitea=1.25', 'git'], programs: ['gitea', 'git'] },
  actionlint: { folder: 'actionlint', packages: ['actionlint', 'shellcheck'], programs: ['actionlint', 'shellcheck'] },
  node: { folder: 'node-24', packages: ['nodejs=24'], programs: ['node'] },
};

function install({ folder, packages }, program) {
  const cache =
    process.env.FLEETMEND_LAB_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'fleetmend');
  const prefix = join(cache, folder);
  const marker = join(prefix, '.complete');
  if (existsSync(marker)) return join(prefix, 'bin');
  const installer = ['micromamba', 'mamba', 'conda'].find((name) => spawnSync(name, ['--version']).status === 0);
  if (!installer) {
    throw new Error(
      `The lab needs ${program}. Install micromamba, mamba or conda, and it will fetch ${packages.join(' ')} from ` +
        'conda-forge. Or set FLEETMEND_LAB_BIN to a folder that holds the programs.',
    );
  }
  console.error(`Installing ${packages.join(' ')} into ${prefix}. This happens once.`);
  rmSync(prefix, { recursive: true, force: true });
  mkdirSync(dirname(prefix), { recursive: true });
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '--channel', 'conda-forge', ...packages];
  if (spawnSync(installer, args, { stdio: ['ignore', 2, 2] }).status !== 0)
    throw new Error(`${installer} could not install ${packages.join(' ')}.`);
  writeFileSync(marker, '');
  return join(prefix, 'bin');
}

/** The path of a program: from FLEETMEND_LAB_BIN if it is there, and otherwise from conda-forge. */
export function tool(program) {
  const own = process.env.FLEETMEND_LAB_BIN;
  if (own && !existsSync(own)) throw new Error(`FLEETMEND_LAB_BIN names ${own}, which does not exist.`);
  if (own && existsSync(join(own, program))) return join(own, program);
  const toolset = Object.values(TOOLSETS).find(({ programs }) => programs.includes(program));
  return join(install(toolset, program), program);
}
