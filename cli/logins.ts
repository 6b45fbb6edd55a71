import { mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import * as z from 'zod';
import { jsonIn } from '../shared/util/text';
import { FILES, readIfPresent } from './data-folder';

const fileSchema = z.object({
  version: z.literal(1),
  logins: z.array(z.object({ url: z.string(), token: z.string() })),
});

type Login = z.infer<typeof fileSchema>['logins'][number];

/** The sessions that "fleetmend login" has made, the latest last. */
export function readLogins(dataDir: string): Login[] {
  const text = readIfPresent(dataDir, FILES.logins);
  if (!text) return [];
  const { data } = fileSchema.safeParse(jsonIn(text));
  if (data) return data.logins;
  throw new Error(`${join(dataDir, FILES.logins)} cannot be read. Delete it, and run "fleetmend login" again.`);
}

/** With no token, the back end is forgotten. */
export function saveLogin(dataDir: string, url: string, token: string | undefined): void {
  const logins = [...readLogins(dataDir).filter((each) => each.url !== url), ...(token ? [{ url, token }] : [])];
  const file = join(dataDir, FILES.logins);
  mkdirSync(dataDir, { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, `${JSON.stringify({ version: 1, logins })}\n`, { mode: 0o600 });
  renameSync(`${file}.${process.pid}`, file);
}
