import type { V1PodSpec } from '@kubernetes/client-node';
import { follow, type Reference } from './follow';
import { POD_FIELDS } from './rows/pod';

export type { Path } from './paths';

/** One place where a pod reads a Secret. Its paths begin at the pod's spec. */
export interface SecretUse extends Omit<Reference, 'to' | 'use'> {
  name: string;
}

const SECRET_FIELDS = POD_FIELDS.filter(({ to, use }) => !to && !use);

/** From its variables and volumes. Pull Secrets are the kubelet's, and are left out. */
export const secretUsesOf = (spec: V1PodSpec | undefined): SecretUse[] =>
  follow(SECRET_FIELDS, { value: spec }, '').map(({ to, use, ...details }) => ({ name: to.name, ...details }));

/** The folders in which a pod has every key of a Secret as a file. */
export const secretFoldersOf = (spec: V1PodSpec | undefined): { folder: string; container: string; secret: string }[] =>
  secretUsesOf(spec)
    .filter(({ keys = [] }) => keys.length === 0)
    .flatMap(({ name: secret, mounts = [] }) =>
      mounts.flatMap(({ container = '', mountPath = '', subPath }) =>
        subPath ? [] : { folder: mountPath.replace(/\/+$/, ''), container, secret },
      ),
    );
