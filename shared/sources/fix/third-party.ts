import type { V1PolicyRule } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { describeEdit, diffOf } from '../../engine/edits/describe';
import type { Edit } from '../../engine/edits/edit';
import { roleAndBinding } from '../../engine/repairs/rbac/rules';
import { distinct } from '../../util/text';
import { ownerOf } from '../origins/chart';
import { chartField } from '../render/chart-copy';
import { textAt } from '../written';
import type { Checkout, Made } from './checkout';
import { type Goal, holdersOf } from './intent';
import { whyLeft } from './protection';

/** Whether an object's template is in a chart that is someone else's. */
export function isThirdParty({ unit, template }: Made, checkout: Checkout): boolean {
  if (unit.type !== 'chart' || !template) return false;
  const file = ownerOf(unit, template, checkout.repository).template;
  return !file || ['vendored', 'outside'].includes(whyLeft(checkout.fileAt({ file }), checkout) ?? '');
}

/** In place of new rules in someone else's role: a role of the user's own, for the one account that has that one. */
export function goalsBeside(goal: Goal): Goal[] {
  const { made, group, changes, edit } = goal;
  const [change] = changes;
  if (edit.change !== 'add-rules' || !change || !('append' in change)) return [];
  const holders = holdersOf(made, group.objects).map(({ binding: { object }, subject }) => ({
    isAccount: textAt(subject, 'kind') === 'ServiceAccount',
    account: `${textAt(subject, 'namespace') ?? object.metadata.namespace}/${textAt(subject, 'name')}`,
    scope: object.metadata.namespace,
  }));
  const [holder, ...others] = distinct(holders);
  if (!holder?.isAccount || others.length > 0) return [];
  const metadata = { name: `${made.object.metadata.name}-extra`, namespace: holder.scope };
  const added = roleAndBinding(holder.account, metadata, change.append as V1PolicyRule[]);
  const deployer = made.deployer as Made | undefined;
  return [goal.made, ...(deployer ? [deployer] : [])].map((neighbour) => ({
    ...goal,
    made: neighbour,
    changes: [],
    added,
  }));
}

/** A few lines that a user can send to the chart's makers. */
export function upstreamReport(edit: Edit, made: Made | undefined, checkout: Checkout): string {
  const folder =
    made?.unit.type === 'chart' && made.template ? ownerOf(made.unit, made.template, checkout.repository) : undefined;
  const field = (name: string): string | undefined =>
    folder?.template ? chartField(folder.folder, name, checkout.repository) : undefined;
  const template = made?.template ?? edit.chart?.template;
  const name = field('name') ?? template?.split('/templates/')[0]?.split('/').at(-1) ?? edit.chart?.name;
  const facts = stringify({ Chart: name, Version: field('version') ?? edit.chart?.version, Template: template });
  const why =
    edit.change === 'add-rules'
      ? "The chart's workload is denied rights that it needs."
      : "The chart's workload fails as it is rendered.";
  return `${facts}${why} This corrects it: ${describeEdit(edit)}.\n${diffOf([edit])}`;
}
