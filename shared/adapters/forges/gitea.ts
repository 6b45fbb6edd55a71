import * as z from 'zod';
import type { Forge, Repository } from '../../domain/forge';
import { apiAt, encodePath } from './api';
import { githubLike, numberSchema, shaSchema } from './github-like';
import { filesIn, MAX_ENTRIES, pagesFrom, treeSchema } from './trees';

const branchSchema = z.object({ commit: z.object({ id: z.string() }) });
const pageSchema = treeSchema.extend({ total_count: z.int() });
const committedSchema = z.object({ commit: shaSchema.extend({ parents: z.array(shaSchema) }) });

/** Forgejo has the same API. */
export function gitea({ url, name }: Repository, token: string, env: NodeJS.ProcessEnv): Forge {
  const api = apiAt(`${url.replace(/\/api\/v1$/, '')}/api/v1`, env, async () => token);
  const repo = `/repos/${encodePath(name)}`;
  return {
    ...githubLike(api, repo),
    head: async (branch) => (await api.find(`${repo}/branches/${encodePath(branch)}`, branchSchema))?.commit.id,
    async list(commit) {
      const read = (page: number): Promise<z.infer<typeof pageSchema>> =>
        api.call('GET', `${repo}/git/trees/${commit}?recursive=true&per_page=1000&page=${page}`, pageSchema);
      // A server may be set to give smaller pages, and some versions call even the last page truncated.
      const { tree: first, total_count: total } = await read(1);
      if (total > MAX_ENTRIES) return undefined;
      const entries = first.length < total ? await pagesFrom(first, async (page) => (await read(page)).tree) : first;
      return entries?.length === total ? filesIn(entries) : undefined;
    },
    async commit({ branch, startsFrom, message, files }) {
      const { commit } = await api.call('POST', `${repo}/contents`, committedSchema, {
        ...(startsFrom ? { branch: startsFrom, new_branch: branch } : { branch }),
        message,
        files: files.map(({ path, text, version }) => ({
          operation: text === undefined ? 'delete' : version ? 'update' : 'create',
          path,
          content: text && Buffer.from(text).toString('base64'),
          sha: version,
        })),
      });
      return { id: commit.sha, parent: commit.parents[0]?.sha };
    },
    findPull: async (branch, base) =>
      (await api.find(`${repo}/pulls/${encodeURIComponent(base)}/${encodePath(branch)}`, numberSchema))?.number,
  };
}
