import { ACCOUNT_ANNOTATION, LEGACY_PULL_TYPE, PULL_TYPE, TLS_TYPE, TOKEN_TYPE } from '../../findings/names';
import type { ReferenceField, Row } from '../row';
import { PULL_SECRETS } from './pod';

const RBAC = 'rbac.authorization.k8s.io';

export const TLS_KEYS = ['tls.crt', 'tls.key'];

/** The keys that the API server requires in a Secret of each type. */
export const KEYS_OF_TYPE: Record<string, string[]> = {
  [TLS_TYPE]: TLS_KEYS,
  [PULL_TYPE]: ['.dockerconfigjson'],
  [LEGACY_PULL_TYPE]: ['.dockercfg'],
  'kubernetes.io/ssh-auth': ['ssh-privatekey'],
};

const SUBJECT = { field: 'subjects[].name', to: 'ServiceAccount', use: 'subject' } as const;
const SUBJECTS: ReferenceField[] = [
  { ...SUBJECT, when: { kind: ['ServiceAccount'] }, namespaceField: 'namespace' },
  {
    ...SUBJECT,
    when: { kind: ['User'] },
    form: /^system:serviceaccount:(?<namespace>[a-z0-9-]+):(?<name>[a-z0-9.-]+)$/,
  },
];

export const ACCOUNTS: Row[] = [
  { kind: 'ServiceAccount', group: '', resource: 'serviceaccounts', references: [PULL_SECRETS] },
  { kind: 'Role', group: RBAC, resource: 'roles' },
  { kind: 'ClusterRole', group: RBAC, resource: 'clusterroles', clusterScoped: true },
  {
    kind: 'RoleBinding',
    group: RBAC,
    resource: 'rolebindings',
    references: [
      { field: 'roleRef.name', when: { kind: ['Role'] }, to: 'Role', use: 'role' },
      { field: 'roleRef.name', unless: { kind: ['Role'] }, to: 'ClusterRole', use: 'role' },
      ...SUBJECTS,
    ],
  },
  {
    kind: 'ClusterRoleBinding',
    group: RBAC,
    resource: 'clusterrolebindings',
    clusterScoped: true,
    references: [{ field: 'roleRef.name', to: 'ClusterRole', use: 'role' }, ...SUBJECTS],
  },
  {
    kind: 'Secret',
    group: '',
    resource: 'secrets',
    references: [
      {
        field: `metadata.annotations["${ACCOUNT_ANNOTATION}"]`,
        when: { '/type': [TOKEN_TYPE] },
        to: 'ServiceAccount',
        use: 'account',
      },
      // The API server has checked the keys of a Secret that has a resourceVersion.
      ...Object.entries(KEYS_OF_TYPE).map(
        ([type, keys]): ReferenceField => ({
          field: 'metadata.name',
          when: { resourceVersion: [''], '/type': [type] },
          use: 'self',
          keys,
        }),
      ),
    ],
  },
];
