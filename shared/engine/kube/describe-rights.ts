import type { V1PolicyRule } from '@kubernetes/client-node';
import type { Right } from './index';

export function describeRight({ verb, apiGroup, resource, subresource, name, nonResourceURL }: Right): string {
  if (nonResourceURL) return `${verb} ${nonResourceURL}`;
  const what = `${resource}${apiGroup ? `.${apiGroup}` : ''}${subresource ? `/${subresource}` : ''}`;
  return `${verb} ${what}${name ? ` "${name}"` : ''}`;
}

export function describeRule(rule: V1PolicyRule): string {
  const [resource, ...subresource] = rule.resources?.[0]?.split('/') ?? [];
  return describeRight({
    verb: rule.verbs.join(', '),
    apiGroup: rule.apiGroups?.[0],
    resource,
    subresource: subresource.join('/'),
    name: rule.resourceNames?.[0],
    nonResourceURL: rule.nonResourceURLs?.[0],
  });
}
