import * as z from 'zod';
import type { Forge } from '../../domain/forge';
import { type Api, encodePath, linkSchema, textIn } from './api';

export const shaSchema = z.object({ sha: z.string() });
export const numberSchema = z.object({ number: z.int() });

const contentsSchema = z.union([
  z.object({ type: z.string(), sha: z.string(), encoding: z.string().nullish(), content: z.string().nullish() }),
  z.array(z.object({ name: z.string(), type: z.string() })),
]);

const pullSchema = numberSchema.extend({
  html_url: linkSchema,
  state: z.string(),
  merged: z.boolean(),
  mergeable: z.boolean().nullish(),
  draft: z.boolean().nullish(),
  body: z.string().nullish(),
  base: z.object({ ref: z.string() }),
  head: shaSchema,
});

/** The calls that Gitea's API has in common with GitHub's. `repo` is the repository's path in it. */
export const githubLike = (
  api: Api,
  repo: string,
): Pick<Forge, 'read' | 'linksIn' | 'getPull' | 'openPull' | 'editPull'> => ({
  async read(path, commit) {
    const found = await api.find(`${repo}/contents/${encodePath(path)}?ref=${commit}`, contentsSchema);
    if (!found || Array.isArray(found)) return found && { version: '' };
    const isText = found.type === 'file' && found.encoding === 'base64';
    return { version: found.sha, text: isText ? textIn(found.content ?? '') : undefined };
  },
  async linksIn(folder, commit) {
    const found = await api.find(`${repo}/contents${folder && `/${encodePath(folder)}`}?ref=${commit}`, contentsSchema);
    return Array.isArray(found) ? found.filter(({ type }) => type === 'symlink').map(({ name }) => name) : undefined;
  },
  async getPull(number) {
    const found = await api.find(`${repo}/pulls/${number}`, pullSchema);
    if (!found) return undefined;
    const { html_url: url, state, merged, mergeable, draft, body, base, head } = found;
    return {
      ...{ number, url, base: base.ref, head: head.sha, body: body ?? '' },
      state: merged ? 'merged' : state === 'open' ? 'open' : 'closed',
      // Gitea calls a draft unmergeable.
      hasConflicts: mergeable === false && !draft,
    };
  },
  openPull: async ({ branch, ...pull }) =>
    (await api.call('POST', `${repo}/pulls`, numberSchema, { ...pull, head: branch })).number,
  async editPull(number, { body, close }) {
    await api.call('PATCH', `${repo}/pulls/${number}`, numberSchema, { body, state: close ? 'closed' : undefined });
  },
});
