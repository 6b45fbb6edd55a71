import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';

export { sleep };

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

/** Kills the program when its standard input closes, which happens however this process ends. */
const SUPERVISOR =
  'exec 3<&0; "$@" </dev/null 3<&- 4>&- & child=$!; echo $child >&4; (read _ <&3; kill -9 $child) >/dev/null 2>&1 & guard=$!; wait $child; code=$?; kill $guard 2>/dev/null; exit $code';

const cleanups = [];

export const onCleanup = (cleanup) => cleanups.push(cleanup);

/** Ends everything that the lab has started, newest first. */
export async function cleanUp() {
  try {
    while (cleanups.length > 0) await cleanups.pop()();
  } finally {
    if (cleanups.length > 0) await cleanUp();
  }
}

export function scratchFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'fleetmend-'));
  onCleanup(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export async function start(program, args, { onLine, ...options } = {}) {
  const supervisor = spawn('sh', ['-c', SUPERVISOR, 'sh', program, ...args], {
    ...options,
    stdio: ['pipe', 'pipe', 'pipe', 'ignore', 'pipe'],
  });
  const exited = once(supervisor, 'close').then(([code]) => code);
  const pid = Number(String((await once(supervisor.stdio[4], 'data'))[0]));
  const started = {
    pid,
    output: '',
    exited,
    get isRunning() {
      return supervisor.exitCode === null && supervisor.signalCode === null;
    },
    stop(signal = 'SIGKILL') {
      if (started.isRunning) process.kill(pid, signal);
      return exited;
    },
    /** Waits for a condition, and fails at once with the output if the program ends first. */
    async until(condition, what) {
      const result = await eventually(async () => !started.isRunning || (await condition()), what);
      if (!started.isRunning) throw new Error(`${program} ended before ${what}:\n${started.output.slice(-3000)}`);
      return result;
    },
  };
  for (const stream of [supervisor.stdout, supervisor.stderr]) {
    if (onLine) createInterface({ input: stream }).on('line', onLine);
    stream.on('data', (chunk) => {
      started.output = (started.output + chunk).slice(-500_000);
    });
  }
  onCleanup(() => {
    supervisor.stdin.destroy();
    return exited;
  });
  return started;
}

export function runProgram(program, args, { input, ...options } = {}) {
  return new Promise((resolve) => {
    const child = execFile(program, args, { maxBuffer: 2 ** 28, ...options }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
    child.stdin.on('error', () => {}).end(input);
  });
}

export async function mustRun(program, args, options) {
  const { code, stdout, stderr } = await runProgram(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} failed with ${code}:\n${stderr}${stdout}`);
  return stdout;
}

/** Listens on loopback, and resolves to the port. */
export async function listening(server, port = 0) {
  await once(server.listen(port, '127.0.0.1'), 'listening');
  onCleanup(() => {
    server.close();
    server.closeAllConnections?.();
  });
  return server.address().port;
}

const PORTS_A_WORKER = 2000;
let nextPort = Math.floor(Math.random() * PORTS_A_WORKER);

/** From below the ephemeral range and apart from other workers', so that nothing takes it before it is used. */
export async function freePort() {
  const port = 12_000 + ((process.env.JEST_WORKER_ID ?? 0) % 9) * PORTS_A_WORKER + (nextPort++ % PORTS_A_WORKER);
  const server = createServer().listen(port, '127.0.0.1');
  const isFree = await once(server, 'listening').then(
    () => true,
    () => false,
  );
  await new Promise((closed) => server.close(closed));
  return isFree ? port : freePort();
}

/** Polls until `condition` gives something truthy without throwing, and returns that. */
export async function eventually(condition, what = String(condition), timeoutMs = 120_000) {
  const deadline = Date.now() + timeoutMs;
  for (let pause = 10; ; pause = Math.min(100, pause * 1.5)) {
    let failure = '';
    try {
      const result = await condition();
      if (result) return result;
    } catch (error) {
      failure = `: ${error.message}`;
    }
    if (Date.now() > deadline) throw new Error(`Gave up waiting for ${what}${failure}`);
    await sleep(pause);
  }
}
