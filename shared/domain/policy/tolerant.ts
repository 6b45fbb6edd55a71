import type * as z from 'zod';
import { plain } from '../../util/text';
import { type Policy, policySchema } from './schema';

export interface ReadPolicy {
  policy: Policy;
  /** The paths of what could not be read. */
  passedOver: string[];
}

type Fields = Record<PropertyKey, unknown>;
type Path = PropertyKey[];

/** Without one of its conditions a rule matches more than was meant, so it may neither write unasked nor hide. */
const MILDER: Partial<Record<string, string>> = { auto: 'approve', 'pull-request': 'observe', ignore: 'observe' };
/** With any of these unreadable, there is no telling which writes the policy forbids. */
const LIMITS: PropertyKey[] = ['version', 'rules', 'protectedNamespaces', 'budgets', 'rollout'];

const partAt = (policy: Fields, path: Path): Fields => path.reduce((part, key) => part[key] as Fields, policy);

function takeOut(policy: Fields, path: Path): void {
  const [parent, key = ''] = [partAt(policy, path.slice(0, -1)), path.at(-1)];
  if (Array.isArray(parent)) parent.splice(Number(key), 1);
  else delete parent[key];
}

/** Takes out what one complaint is about. Returns whether the rest of the policy is still safe to act on. */
function passOver(policy: Fields, issue: z.core.$ZodIssue, paths: Path[]): boolean {
  const [section = '', at, field, condition] = issue.path;
  const isUnknownKey = issue.code === 'unrecognized_keys';
  const rule = section === 'rules' && (field || isUnknownKey) ? partAt(policy, ['rules', at ?? 0]) : undefined;
  const isOthersRepair = issue.path.at(-1) === 'repair' && typeof partAt(policy, issue.path) === 'string';
  // Without one entry, a later one would match, and send its fixes to another repository.
  if (section === 'git') return delete policy.git;
  // Without one of its conditions, an entry could give away more than was meant.
  if (['secretSources', 'teams', 'access', 'sinks'].includes(String(section)) || isOthersRepair) {
    takeOut(policy, issue.path.slice(0, section === 'slack' ? 3 : 2));
    return true;
  }
  if (rule && (field === 'action' || field === 'approvals')) {
    rule.action = 'observe';
    return delete rule.approvals;
  }
  if (rule) rule.action = MILDER[String(rule.action)] ?? rule.action;
  const route =
    section === 'slack' && at === 'routes' && condition && !isUnknownKey ? [issue.path.slice(0, 3)] : undefined;
  // A condition goes whole, because part of a list or of a window would match less than was meant.
  const whole = rule && condition ? [issue.path.slice(0, 4)] : undefined;
  for (const path of route ?? whole ?? paths) takeOut(policy, path);
  return isUnknownKey || rule !== undefined || !LIMITS.includes(section);
}

/** A stored policy without what only a newer version knows. Nothing becomes automatic, or hidden, for the lack of it. */
export function readTolerantly(stored: object = {}): ReadPolicy {
  const fields = structuredClone(stored) as Fields;
  const passedOver: string[] = [];
  let isSafe = true;
  for (;;) {
    const { data, error } = policySchema.safeParse(fields);
    if (!error) return { passedOver, policy: isSafe ? data : { ...data, rules: [{ match: {}, action: 'observe' }] } };
    const [issue] = error.issues;
    const before = JSON.stringify(fields);
    if (issue) {
      const paths = issue.code === 'unrecognized_keys' ? issue.keys.map((key) => [...issue.path, key]) : [issue.path];
      passedOver.push(...paths.map((path) => plain(path.join('.'))));
      isSafe = passOver(fields, issue, paths) && isSafe;
    }
    if (JSON.stringify(fields) === before) throw error;
  }
}
