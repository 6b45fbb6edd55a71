import * as z from 'zod';
import { digest, matchesGlob } from '../../util/text';
import { urlSchema } from '../addresses';
import type { Repository } from '../forge';

const PUBLIC_URLS = { github: 'https://github.com', gitlab: 'https://gitlab.com' };
const PATH_VARIABLES = /\{(cluster|namespace)\}/g;
const isPlainStep = (step: string): boolean => /^[\w.@+=-]+$/.test(step) && !/^(?:\.+|\.git)$/i.test(step);
const stepsOf = (path: string): string[] => path.replace(/^\.(?:\/|$)|\/$/g, '').split('/');

const isGlobStep = (step: string): boolean =>
  step === '**' || (!step.includes('**') && isPlainStep(step.replaceAll('*', 'x')));

const sourceSchema = z
  .string()
  .max(300)
  .refine((glob) => stepsOf(glob.replace(PATH_VARIABLES, 'x')).every(isGlobStep), {
    error:
      'must be a path inside the repository, such as charts/**. It may hold * within a name, ** for any folders, {cluster} and {namespace}',
    abort: true,
  })
  .refine((glob) => /(?:[*.][^/]*|Kustomization)$/.test(glob), 'must name files. For all that a folder holds, add /**');

/** The fields of an entry under `git`, apart from its match. */
export const destinationFields = {
  provider: z.enum(['github', 'gitlab', 'gitea', 'forgejo']),
  url: urlSchema('service', 300).optional().describe("The forge's own address. GitHub and GitLab need none"),
  repository: z
    .string()
    .max(300)
    .refine(
      (name) => name.includes('/') && name.split('/').every(isPlainStep) && !name.endsWith('.git'),
      'must be owner/name, with no address and no .git',
    ),
  branch: z
    .string()
    .max(200)
    .refine((name) => name.split('/').every(isPlainStep) && !name.includes('..'), "must be a branch's name")
    .default('main'),
  path: z
    .string()
    .max(300)
    .refine(
      (path) => path === '.' || stepsOf(path.replace(PATH_VARIABLES, 'x')).every(isPlainStep),
      'must be a folder inside the repository, and may hold {cluster} and {namespace}',
    )
    .refine((path) => !/\.ya?ml$/.test(path), 'must be a folder, and not a file'),
  sources: z
    .array(sourceSchema)
    .max(50)
    .optional()
    .describe('Globs of the files that a pull request may edit. With none, it only adds files'),
  credential: z
    .string()
    .regex(/^[A-Za-z]\w{0,39}$/, 'must be a short name such as work. Put the token itself in FLEETMEND_GIT_TOKEN_WORK')
    .refine((name) => !/^(?:gh[a-z]_|github_pat_)|\w{30}/.test(name), 'must be a name. A token never goes in policy')
    .optional()
    .describe('With "work", the token is in FLEETMEND_GIT_TOKEN_WORK, and not in FLEETMEND_GIT_TOKEN'),
  appId: z.int().min(1).optional().describe("For a GitHub App. The token's variable then holds the App's private key"),
};

export type Destination = z.infer<z.ZodObject<typeof destinationFields>>;

export function checkDestination({ provider, url, repository, appId }: Destination, context: z.RefinementCtx): void {
  if (!url && !(provider in PUBLIC_URLS)) context.addIssue(`needs the url of the ${provider} server`);
  if (appId && provider !== 'github') context.addIssue('has an appId, which is only for GitHub');
  if (provider !== 'gitlab' && repository.split('/').length > 2)
    context.addIssue('needs a repository of the form owner/name');
}

export const repositoryOf = ({ provider, url, repository, credential, appId }: Destination): Repository => ({
  provider,
  url: (url ?? PUBLIC_URLS[provider as keyof typeof PUBLIC_URLS]).replace(/\/+$/, ''),
  name: repository,
  variable: `FLEETMEND_GIT_TOKEN${credential ? `_${credential.toUpperCase()}` : ''}`,
  appId,
});

/** Entries with one key share their pull requests. */
export const keyOfDestination = (destination: Destination): string =>
  digest([repositoryOf(destination).url, destination.repository.toLowerCase(), destination.branch], 8);

/** A name from a cluster as one step of a path or a branch. */
export const asPathStep = (name: string): string => name.replace(/[^\w.-]|^\.|\.(?=\.|$)/g, '_');

interface Names {
  cluster: string;
  namespace: string;
}

const filledIn = (path: string, names: Names): string =>
  stepsOf(path)
    .join('/')
    .replace(PATH_VARIABLES, (_, name: keyof Names) => asPathStep(names[name]));

/** Empty for the repository's root. */
export const folderOf = ({ path }: Destination, names: Names): string => filledIn(path, names);

export const sourcesOf = ({ sources = [] }: Destination, names: Names): string[] =>
  sources.map((glob) => filledIn(glob, names));

function matchesPath(glob: string, path: string): boolean {
  const steps = path.split('/');
  // How many of the path's steps the glob may have matched so far.
  let counts = [0];
  for (const part of glob.split('/')) {
    const least = Math.min(...counts);
    counts =
      part === '**'
        ? [...steps.keys(), steps.length].filter((count) => count >= least)
        : counts.filter((at) => at < steps.length && matchesGlob(part, steps[at] ?? '')).map((at) => at + 1);
  }
  return counts.includes(steps.length);
}

export const isAmongSources = (sources: string[], path: string): boolean =>
  sources.some((glob) => matchesPath(glob, path));
