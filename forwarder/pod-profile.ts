import type { V1Pod } from '@kubernetes/client-node';
import { FIELD_FORMS, LOGS_LABEL, TOKEN_FOLDER } from '../shared/findings/names';
import { type Workload, workloadOf } from '../shared/findings/pods';
import { secretFoldersOf, secretUsesOf } from '../shared/graph/secret-uses';
import { timeOf } from '../shared/util/time';
import type { Metadata } from './tracked';

const MAX_SECRETS = 100;

export type Pod = V1Pod & { metadata: Metadata };

/** What is kept of a pod's spec. The pods of a workload can share one. */
export interface PodProfile {
  namespace: string;
  workload: Workload;
  serviceAccount: string;
  /** The Secrets that it reads. */
  secrets: string[];
  /** Those that it reads only when a container starts: as a variable, or through subPath. */
  fixedSecrets: string[];
  /** Where whole Secrets are mounted. */
  secretFolders: string[];
  hasToken: boolean;
}

export interface KnownPod {
  name: string;
  createdAt: number;
  profile: PodProfile;
}

export const forbidsReading = ({ metadata }: Pod): boolean => metadata.labels?.[LOGS_LABEL] === 'false';

export const workloadKey = ({ namespace, workload }: PodProfile): string =>
  `${namespace}/${workload.kind}/${workload.name}`;

const namesIn = (uses: { name: string }[]): string[] =>
  [...new Set(uses.map(({ name }) => name))].filter((name) => FIELD_FORMS.name.test(name)).slice(0, MAX_SECRETS);

export function knownPodOf({ metadata, spec }: Pod): KnownPod {
  const { name, namespace = '' } = metadata;
  const workload = workloadOf(metadata);
  // Whoever makes a pod can put any text in its owner reference.
  const isWellFormed = FIELD_FORMS.kind.test(workload.kind) && FIELD_FORMS.objectName.test(workload.name);
  const uses = secretUsesOf(spec);
  const containers = [...(spec?.initContainers ?? []), ...(spec?.containers ?? [])];
  const mounts = containers.flatMap(({ volumeMounts = [] }) => volumeMounts);
  const bySubPath = mounts.filter((mount) => mount.subPath || mount.subPathExpr).map((mount) => mount.name);
  return {
    name,
    createdAt: timeOf(metadata.creationTimestamp),
    profile: {
      namespace,
      workload: isWellFormed ? workload : { kind: 'Pod', name },
      serviceAccount: spec?.serviceAccountName || 'default',
      secrets: namesIn(uses),
      fixedSecrets: namesIn(uses.filter(({ volume }) => !volume || bySubPath.includes(volume))),
      secretFolders: secretFoldersOf(spec)
        .map(({ folder }) => folder)
        .slice(0, MAX_SECRETS),
      hasToken: containers.some(({ volumeMounts }) =>
        volumeMounts?.some(({ mountPath }) => mountPath === TOKEN_FOLDER),
      ),
    },
  };
}
