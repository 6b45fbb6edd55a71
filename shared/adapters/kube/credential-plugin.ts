import { spawn } from 'node:child_process';
import { resolve } from 'node:path';
import * as z from 'zod';
import { inMiB, MIB } from '../../util/sizes';
import { jsonIn } from '../../util/text';
import type { execSchema } from './kubeconfig-files';

const MAX_OUTPUT_SIZE = MIB;

type Exec = z.infer<typeof execSchema>;

const credentialSchema = z.object({
  status: z
    .object({
      token: z.string().nullish(),
      clientCertificateData: z.string().nullish(),
      clientKeyData: z.string().nullish(),
      expirationTimestamp: z.string().nullish(),
    })
    .refine(({ token, clientCertificateData }) => token || clientCertificateData),
});

type PluginCredential = z.infer<typeof credentialSchema>['status'];

function outputOf(exec: Exec, folder: string, cluster: object): Promise<string> {
  const { apiVersion, command, args = [], env = [], installHint = '', interactiveMode, provideClusterInfo } = exec;
  const interactive = interactiveMode !== 'Never' && process.stdin.isTTY === true;
  if (interactiveMode === 'Always' && !interactive)
    throw new Error(`its plugin ${command} needs a terminal to ask at.`);
  const info = {
    apiVersion,
    kind: 'ExecCredential',
    spec: { interactive, cluster: provideClusterInfo ? cluster : undefined },
  };
  const own = Object.fromEntries(env.map(({ name, value = '' }) => [name, value]));
  return new Promise((done, fail) => {
    let output = '';
    // What it says to a person, such as where to sign in, must reach them while it waits.
    const plugin = spawn(/[/\\]/.test(command) ? resolve(folder, command) : command, args, {
      env: { ...process.env, ...own, KUBERNETES_EXEC_INFO: JSON.stringify(info) },
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    })
      .on('error', ({ code }: NodeJS.ErrnoException) => {
        const why =
          code === 'ENOENT' ? `is not installed. ${installHint.replace(/\s+/g, ' ')}` : `cannot be run (${code}).`;
        fail(new Error(`its plugin ${command} ${why}`.trim()));
      })
      .on('close', (code, signal) =>
        code === 0 ? done(output) : fail(new Error(`its plugin ${command} failed with ${code ?? signal}.`)),
      );
    plugin.stdout.setEncoding('utf8').on('data', (chunk) => {
      output += chunk;
      if (output.length <= MAX_OUTPUT_SIZE) return;
      fail(new Error(`its plugin ${command} printed more than ${inMiB(MAX_OUTPUT_SIZE)}, which is the limit.`));
      plugin.stdout.destroy();
      plugin.kill();
    });
  });
}

/**
 * Runs a kubeconfig's `exec` as kubectl does. The library gives a plugin no terminal and no KUBERNETES_EXEC_INFO, and hides
 * what it says while it waits. `cluster` is what the plugin is told, if it asks for that.
 */
export async function runPlugin(exec: Exec, folder: string, cluster: object): Promise<PluginCredential> {
  const { data } = credentialSchema.safeParse(jsonIn(await outputOf(exec, folder, cluster)));
  if (data) return data.status;
  throw new Error(`its plugin ${exec.command} printed no ExecCredential with a token or a certificate.`);
}
