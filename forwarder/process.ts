import type { AddressInfo, Server } from 'node:net';
import { printable } from '../shared/util/printable';

/** Kubernetes kills a pod 30 seconds after asking it to stop. */
const DRAIN_MS = 25_000;

/** Resolves to the server's URL. */
export function listen(server: Server, host: string, port: number, setting = '--port'): Promise<string> {
  return new Promise((resolve, reject) => {
    server.once('error', ({ code, message }: NodeJS.ErrnoException) => {
      const why = code === 'EADDRINUSE' ? `it is in use. Choose another with ${setting}` : message;
      reject(new Error(`Cannot listen on port ${port} of ${host}: ${why}.`));
    });
    server.listen(port, host, () => {
      const { address, port: bound } = server.address() as AddressInfo;
      const reachable = address === '0.0.0.0' || address === '::' ? '127.0.0.1' : address;
      resolve(`http://${reachable.includes(':') ? `[${reachable}]` : reachable}:${bound}`);
    });
  });
}

export function exitWith(why: string): never {
  console.error(`fleetmend: ${printable(why)}`);
  process.exit(1);
}

/** On SIGTERM or SIGINT, drains and exits. A second signal, or a drain that takes too long, exits at once. */
export function drainOnSignal(drain: () => Promise<void>): void {
  let isDraining = false;
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () => {
      if (isDraining) process.exit(1);
      isDraining = true;
      setTimeout(() => process.exit(1), DRAIN_MS);
      drain().then(
        () => process.exit(0),
        ({ message }: Error) => exitWith(`Could not stop cleanly: ${message}`),
      );
    });
  }
}

export const log = (message: string): void => console.log(`${new Date().toISOString()} ${printable(message)}`);
