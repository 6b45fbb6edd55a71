import { posix } from 'node:path';
import * as z from 'zod';
import type { Forge, Repository } from '../../domain/forge';
import { apiAt, linkSchema, textIn } from './api';
import { type Entry, filesIn, pagesFrom } from './trees';

const commitSchema = z.object({ id: z.string(), parent_ids: z.array(z.string()) });
const branchSchema = z.object({ commit: commitSchema });
const fileSchema = z.object({ content: z.string(), last_commit_id: z.string() });
const entrySchema = z.object({ id: z.string(), path: z.string(), mode: z.string(), type: z.string() });
const PAGE_SIZE = 100;
const LINK_MODE = '120000';
const iidSchema = z.object({ iid: z.int() });
const listedSchema = iidSchema.extend({ source_project_id: z.int().nullable(), target_project_id: z.int() });
const mergeRequestSchema = z.object({
  web_url: linkSchema,
  state: z.string(),
  target_branch: z.string(),
  sha: z.string().nullish(),
  description: z.string().nullish(),
  has_conflicts: z.boolean().nullish(),
});

export function gitlab({ url, name }: Repository, token: string, env: NodeJS.ProcessEnv): Forge {
  const api = apiAt(`${url.replace(/\/api\/v4$/, '')}/api/v4`, env, async () => token);
  const project = `/projects/${encodeURIComponent(name)}`;
  const requests = `${project}/merge_requests`;

  /** Empty if there is no such folder, and nothing if it has too many entries. */
  async function treeOf(query: Record<string, string>): Promise<Entry[] | undefined> {
    async function read(page: number): Promise<Entry[]> {
      const path = `${project}/repository/tree?${new URLSearchParams(query)}&per_page=${PAGE_SIZE}&page=${page}`;
      const entries = (await api.find(path, z.array(entrySchema))) ?? [];
      return entries.map(({ id, ...entry }) => ({ ...entry, sha: id }));
    }
    const first = await read(1);
    return first.length < PAGE_SIZE ? first : pagesFrom(first, read);
  }

  return {
    head: async (branch) =>
      (await api.find(`${project}/repository/branches/${encodeURIComponent(branch)}`, branchSchema))?.commit.id,
    async list(commit) {
      const entries = await treeOf({ ref: commit, recursive: 'true' });
      return entries?.length ? filesIn(entries) : undefined;
    },
    async linksIn(folder, commit) {
      const entries = await treeOf({ ref: commit, ...(folder && { path: folder }) });
      if (entries?.length === 0) return undefined;
      return (entries ?? []).filter(({ mode }) => mode === LINK_MODE).map(({ path }) => posix.basename(path));
    },
    async read(path, commit) {
      const file = await api.find(`${project}/repository/files/${encodeURIComponent(path)}?ref=${commit}`, fileSchema);
      return file && { text: textIn(file.content), version: file.last_commit_id };
    },
    async commit({ branch, parent, startsFrom, message, files }) {
      const made = await api.call('POST', `${project}/repository/commits`, commitSchema, {
        branch,
        start_sha: startsFrom && parent,
        commit_message: message,
        actions: files.map(({ path, text, version }) => ({
          action: text === undefined ? 'delete' : version ? 'update' : 'create',
          file_path: path,
          // As text, GitLab would change its line endings.
          ...(text !== undefined && { content: Buffer.from(text).toString('base64'), encoding: 'base64' }),
          // For a new branch, GitLab would compare this with the default branch. start_sha pins the file anyway.
          last_commit_id: startsFrom ? undefined : version,
        })),
      });
      return { id: made.id, parent: made.parent_ids[0] };
    },
    async findPull(branch) {
      const query = new URLSearchParams({ source_branch: branch, state: 'all' });
      const found = await api.call('GET', `${requests}?${query}`, z.array(listedSchema));
      return found.find((each) => each.source_project_id === each.target_project_id)?.iid;
    },
    async getPull(number) {
      const found = await api.find(`${requests}/${number}`, mergeRequestSchema);
      if (!found) return undefined;
      const { web_url: url, state, target_branch: base, sha, description, has_conflicts } = found;
      return {
        ...{ number, url, base, head: sha ?? '', body: description ?? '', hasConflicts: has_conflicts === true },
        // It is "locked" while it is being merged.
        state: state === 'merged' || state === 'closed' ? state : 'open',
      };
    },
    async openPull({ branch, base, title, body }) {
      const request = {
        source_branch: branch,
        target_branch: base,
        title,
        description: body,
        remove_source_branch: true,
      };
      return (await api.call('POST', requests, iidSchema, request)).iid;
    },
    async editPull(number, { body, close }) {
      await api.call('PUT', `${requests}/${number}`, iidSchema, {
        description: body,
        state_event: close ? 'close' : undefined,
      });
    },
  };
}
