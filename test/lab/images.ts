import { cpSync, mkdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { mustRun } from './processes';
import { tool } from './tools';

/** A program and the libraries that it loads, at the paths that it looks for them. */
async function filesOf(program) {
  const libraries = (await mustRun('ldd', [program])).match(/\/\S+/g) ?? [];
  return Object.fromEntries([program, ...libraries].map((path) => [path, path]));
}

/** Builds images with buildah, each with the tag 1. `load` puts an image's archive on the node. */
export function imageBuilder(folder, load) {
  const storage = ['--root', join(folder, 'root'), '--runroot', join(folder, 'run'), '--storage-driver', 'vfs'];
  const buildah = async (...args) => (await mustRun('buildah', [...storage, ...args])).trim();

  /** `files` maps paths in the image to paths here, and `links` maps them to the targets of symbolic links. */
  async function fromScratch(image, files, settings, links = {}) {
    const container = await buildah('from', 'scratch');
    const root = await buildah('mount', container);
    for (const [to, from] of Object.entries(files))
      cpSync(from, join(root, to), { recursive: true, dereference: true });
    for (const [path, target] of Object.entries(links)) {
      mkdirSync(dirname(join(root, path)), { recursive: true });
      symlinkSync(target, join(root, path));
    }
    await buildah('config', ...settings, container);
    await buildah('commit', '--rm', container, image);
  }

  async function putOnNode(image) {
    const archive = join(folder, 'image.tar');
    await buildah('push', '--disable-compression', image, `oci-archive:${archive}:${image}`);
    await load(archive);
    rmSync(archive);
  }

  /** No image can be pulled here, so the base is made under its real name, from this machine's programs and Node 24. */
  async function makeBase(dockerfile) {
    const [, name] = /^FROM (\S+)/m.exec(readFileSync(dockerfile, 'utf8'));
    // The real base has the whole of the C library, and SQLite needs this part of it too.
    const librt = (await mustRun('/sbin/ldconfig', ['-p'])).match(/\/\S+\/librt\.so\.1/)[0];
    // Node goes where the real base has it. Its own folder may be under /tmp, which a pod's volume would hide.
    const prefix = dirname(dirname(tool('node')));
    const node = Object.keys(await filesOf(tool('node'))).map((path) => [path.replace(prefix, '/usr/local'), path]);
    const programs = { ...Object.fromEntries(node), ...(await filesOf('/usr/bin/install')) };
    const files = { ...programs, [librt]: librt, '/bin/sh': '/bin/busybox' };
    await fromScratch(name, files, ['--env', 'PATH=/usr/local/bin:/usr/bin']);
  }

  let base;
  return {
    async buildImage(name, ...contents) {
      await fromScratch(`${name}:1`, ...contents);
      await putOnNode(`${name}:1`);
    },
    /** Builds one target of a real Dockerfile. */
    async buildTarget(name, dockerfile, target, context) {
      base ??= makeBase(dockerfile);
      await base;
      const how = ['--isolation', 'chroot', '--pull-never', '--file', dockerfile, '--target', target];
      await buildah('build', ...how, '--tag', `${name}:1`, context);
      await putOnNode(`${name}:1`);
    },
  };
}
