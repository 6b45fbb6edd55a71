import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

/** What conda-forge does not have: the names that each program goes by, and Debian's packages for it. */
const PROGRAMS = {
  chromium: {
    names: ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'Google Chrome'],
    packages: ['chromium', 'fonts-dejavu-core'],
  },
  alertmanager: { names: ['prometheus-alertmanager', 'alertmanager'], packages: ['prometheus-alertmanager'] },
  promtool: { names: ['promtool'], packages: ['prometheus'] },
  containerd: { names: ['containerd'], packages: ['containerd'] },
  runc: { names: ['runc'], packages: ['runc'] },
  buildah: { names: ['buildah'], packages: ['buildah'] },
  busybox: { names: ['busybox'], packages: ['busybox-static'] },
  ip: { names: ['ip'], packages: ['iproute2'] },
  'the CNI plugins': { names: ['loopback'], packages: ['containernetworking-plugins'] },
  registry: { names: ['docker-registry'], packages: ['docker-registry'] },
  htpasswd: { names: ['htpasswd'], packages: ['apache2-utils'] },
  // Pods get these from the machine's /usr, so a copy elsewhere on the PATH will not do.
  PostgreSQL: { names: ['/usr/bin/pg_ctlcluster'], packages: ['postgresql'] },
  Redis: { names: ['/usr/bin/redis-server'], packages: ['redis-server'] },
  curl: { names: ['/usr/bin/curl'], packages: ['curl'] },
  python3: { names: ['/usr/bin/python3'], packages: ['python3'] },
  openssl: { names: ['/usr/bin/openssl'], packages: ['openssl'] },
};
const FOR_ALL_TESTS = ['chromium', 'alertmanager', 'promtool'];
export const FOR_THE_NODE = Object.keys(PROGRAMS).filter((program) => !FOR_ALL_TESTS.includes(program));
const CNI_FOLDER = '/usr/lib/cni';
const ON_MACOS = '/Applications/Google Chrome.app/Contents/MacOS';

function installed(program) {
  const folders = [process.env.FLEETMEND_LAB_BIN, ...process.env.PATH.split(delimiter), ON_MACOS, CNI_FOLDER].filter(
    Boolean,
  );
  return folders.flatMap((folder) => PROGRAMS[program].names.map((name) => resolve(folder, name))).find(existsSync);
}

/** Only root can install what is missing. */
export function installFromDebian(programs = FOR_ALL_TESTS) {
  const missing = () => programs.filter((program) => !installed(program));
  const packages = missing().flatMap((program) => PROGRAMS[program].packages);
  if (packages.length > 0 && process.getuid?.() === 0)
    for (const args of [['update'], ['install', '--yes', '--no-install-recommends', ...packages]])
      spawnSync('apt-get', args, {
        stdio: ['ignore', 2, 2],
        // At this runlevel, no service is started.
        env: { ...process.env, DEBIAN_FRONTEND: 'noninteractive', RUNLEVEL: '1' },
      });
  if (missing().length > 0)
    throw new Error(
      `The tests need ${missing().join(' and ')} on the PATH. On Debian, run "sudo apt-get install ${packages.join(' ')}".`,
    );
}

/** The path of a program that is the machine's own, or else Debian's. */
export function systemTool(program) {
  installFromDebian([program]);
  return installed(program);
}
