import { plain, some } from '../../util/text';

/** Why the place of an edit is not certain. Each is given the files that it is about. */
const DOUBTS = {
  'too-large': () => 'The repository is too large for fleetmend to read whole.',
  'not-found': () => 'No file that is applied to this cluster has that object.',
  'two-places': (files) => `More than one place could be meant: ${files}.`,
  'not-yaml': (files) => `${files} is not valid YAML, so it is left as it is.`,
  unread: (files) => `${files} could not be read. It may be missing, a link, too large, or not UTF-8.`,
  differs: (files) => `${files} does not say what the cluster has.`,
  patched: (files) => `A patch, a replacement or a plugin in ${files} may change that field too.`,
  'patched-deployer': (files) => `A patch in ${files} changes what Flux or Argo CD applies, and that is not followed.`,
  'picked-files': (files) => `${files} applies only some files of that folder, or runs a plugin on them.`,
  renamed: (files) => `It is not certain what kustomize would make of the new name in ${files}.`,
  'breaks-others': (files) => `That edit could be wrong for ${files}, which uses the same file.`,
  unchecked: (files) =>
    `That edit would also reach ${files}, which belongs to no known cluster. The repository does not show that it has`,
  'other-source': (files) => `${files} deploys that from a source which is not shown to be this repository.`,
  'shared-role': (files) => `${files} may give that role to others too, so it is not widened.`,
  'other-apps': (files) => `${files} makes the roles of other applications too, which would all get these rights.`,
  conditional: (files) => `The template ${files} has that under a condition. A value of the chart may turn it on.`,
  'strong-role': (files) => `The role in ${files} is built in, or has a right that fleetmend never gives.`,
  printed: (files) => `The template ${files} works that out, and only Helm can tell how.`,
  'shared-value': (files) => `${files} uses that value for something else too.`,
  'third-party': () => 'Its chart is not installed from this repository.',
  'outside-sources': (files) => `${files} is not among the "sources" of its entry under "git" in the policy.`,
  protected: (files) => `${files} is never edited, because`,
  refused: (files) => `The field in ${files} cannot be edited, because`,
  disputed: (files) => `Another cluster needs a different change to the same field in ${files}.`,
} satisfies Record<string, (files: string) => string>;

export class Doubt extends Error {
  /** `because` ends the sentence of a code that needs it. */
  constructor(
    readonly code: keyof typeof DOUBTS,
    readonly files: string[] = [],
    because?: string,
  ) {
    const names = some([...new Set(files)].map((file) => plain(file) || '.'));
    super(DOUBTS[code](names) + (because ? ` ${because}.` : ''));
  }
}

export function orDoubt<T>(work: () => T): T | Doubt {
  try {
    return work();
  } catch (error) {
    if (error instanceof Doubt) return error;
    throw error;
  }
}

/** Works each answer out once. A doubt is an answer too, and is thrown again. */
export function remembering(): <T>(key: string, work: () => T) => T {
  const answers = new Map<string, unknown>();
  return <T>(key: string, work: () => T): T => {
    if (!answers.has(key)) answers.set(key, orDoubt(work));
    const answer = answers.get(key);
    if (answer instanceof Doubt) throw answer;
    return answer as T;
  };
}
