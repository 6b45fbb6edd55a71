import { gunzipSync } from 'node:zlib';
import { parse } from 'yaml';
import * as z from 'zod';
import type { Ref } from '../kube';

/** A tenant can write a release too, so its size is not trusted. */
const MAX_RELEASE_BYTES = 16 * 1024 * 1024;

const releaseSchema = z.object({
  manifest: z.string().default(''),
  hooks: z.array(z.object({ manifest: z.string().default('') })).nullish(),
});

export interface Contents {
  /** The object is among the release's manifests or hooks. */
  holds: boolean;
  /** Some manifest or hook of the release has its name as a value. */
  mentions: boolean;
}

function documentsOf(encoded: string): string[] {
  try {
    const compressed = Buffer.from(Buffer.from(encoded, 'base64').toString(), 'base64');
    const json = gunzipSync(compressed, { maxOutputLength: MAX_RELEASE_BYTES }).toString();
    const { manifest, hooks } = releaseSchema.parse(JSON.parse(json));
    return [...manifest.split(/^---.*$/m), ...(hooks ?? []).map((hook) => hook.manifest)];
  } catch {
    // Helm could not read it either, and the parser's message would quote it.
    return [];
  }
}

function describes(document: string, { kind, namespace, name }: Ref<string>): boolean {
  try {
    const { kind: its, metadata } = parse(document, { uniqueKeys: false, logLevel: 'silent' });
    return its === kind && metadata.name === name && (metadata.namespace ?? namespace) === namespace;
  } catch {
    return false;
  }
}

/** `encoded` is the key "release" of one of Helm's own Secrets. */
export function readContents(encoded: string, object: Ref<string>): Contents {
  const asValue = new RegExp(`[:=] ?["']?${object.name.replaceAll('.', '\\.')}(?![\\w.-])`);
  const naming = documentsOf(encoded).filter((document) => asValue.test(document));
  const holds = naming.some((document) => document.includes(object.kind) && describes(document, object));
  return { holds, mentions: naming.length > 0 };
}
