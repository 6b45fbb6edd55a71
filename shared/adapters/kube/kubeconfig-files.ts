import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { load } from 'js-yaml';
import * as z from 'zod';
import { SCHEMA, withoutQuotation } from '../files/manifests/lenient';
import { readTextFile } from '../files/text-file';

// The library's own loader drops fields such as tokenFile, and refuses files that kubectl takes: an empty or missing one,
// a key that is written twice, or a name that two files give.

const MAX_BYTES = 4 * 1024 * 1024;

/** kubectl writes null for a list with no entries, and takes empty text for none. */
const blankable = <T extends z.ZodType>(schema: T): z.ZodType<z.output<T> | undefined> =>
  z.preprocess((value) => (value === null || value === '' ? undefined : value), schema.optional());
const text = blankable(z.string());
const texts = blankable(z.array(z.string()));

export const clusterSchema = z.object({
  server: text,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'insecure-skip-tls-verify': blankable(z.boolean()),
  'tls-server-name': text,
  'proxy-url': text,
  extensions: blankable(z.array(z.object({ name: text, extension: z.unknown() }))),
});

export const execSchema = z.object({
  apiVersion: text,
  command: z.string().min(1),
  args: texts,
  env: blankable(z.array(z.object({ name: z.string(), value: text }))),
  installHint: text,
  provideClusterInfo: blankable(z.boolean()),
  interactiveMode: blankable(z.enum(['Never', 'IfAvailable', 'Always'])),
});

export const userSchema = z.object({
  token: text,
  tokenFile: text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts,
  'as-user-extra': blankable(z.record(z.string(), z.array(z.string()))),
  exec: blankable(execSchema),
  'auth-provider': blankable(z.object({ name: z.string(), config: blankable(z.record(z.string(), z.unknown())) })),
});

export type User = z.infer<typeof userSchema> & { folder: string };

export const contextSchema = z.object({ cluster: text, user: text, namespace: text });

/** Only the entries that a context uses are looked into, so that a broken one is in nobody else's way. */
const entries = blankable(z.array(z.looseObject({ name: text }).nullable()));
const fileSchema = z.object({ 'current-context': text, clusters: entries, users: entries, contexts: entries });

type Kind = 'cluster' | 'user' | 'context';

interface Kubeconfig {
  /** Its files, for messages. */
  where: string;
  currentContext?: string;
  contextNames: string[];
  /** `folder` is what the entry's paths are relative to. */
  entry<T extends object>(kind: Kind, name: string, schema: z.ZodType<T>): (T & { folder: string }) | undefined;
}

function readFile(file: string): z.infer<typeof fileSchema> {
  const content = readTextFile(file, 'kubeconfig', MAX_BYTES);
  let why = 'it should hold lists of clusters, users and contexts';
  try {
    const isBlank = content.split('\n').every((line) => /^\s*(?:#.*|---\s*)?$/.test(line));
    const { data } = fileSchema.safeParse((isBlank ? undefined : load(content, { json: true, schema: SCHEMA })) ?? {});
    if (data) return data;
  } catch (error) {
    // A YAML error's message quotes the lines around it, which may hold a key.
    const { mark, reason = '' } = error as { mark?: { line: number }; reason?: string };
    if (mark) why = `${withoutQuotation(reason)} on line ${mark.line + 1}`;
  }
  throw new Error(`${file} is not a valid kubeconfig: ${why}.`);
}

/** As kubectl merges: the first file to give a name, or a current context, wins. `path` is the value of KUBECONFIG. */
export function readKubeconfig(file: string | undefined, path: string | undefined): Kubeconfig {
  const named = file ? [file] : (path?.split(delimiter).filter(Boolean) ?? []);
  const wanted = named.length > 0 ? named : [join(homedir(), '.kube', 'config')];
  const present = wanted.filter((each) => existsSync(each));
  const files = (present.length > 0 ? present : wanted).map((each) => ({ file: each, ...readFile(each) }));
  return {
    where: wanted.join(', '),
    currentContext: files.find((each) => each['current-context'])?.['current-context'],
    contextNames: [...new Set(files.flatMap(({ contexts = [] }) => contexts.flatMap((each) => each?.name ?? [])))],
    entry(kind, name, schema) {
      for (const each of files) {
        const found = each[`${kind}s`]?.findLast((entry) => entry?.name === name);
        if (!found) continue;
        const { data, error } = schema.safeParse(found[kind] ?? {});
        if (data) return { ...data, folder: dirname(resolve(each.file)) };
        throw new Error(
          `The ${kind} "${name}" in ${each.file} has a wrong value for ${error?.issues[0]?.path.join('.')}.`,
        );
      }
      return undefined;
    },
  };
}
