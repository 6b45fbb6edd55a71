import { stringify } from 'yaml';
import type { Fix } from './repairs/repair';

/** YAML 1.1, as kubectl reads it: a name such as `no` or `1e3` is quoted, and stays text. */
export const yamlOf = ({ manifests }: Fix): string =>
  manifests
    .map((manifest) => stringify(manifest, { version: '1.1', aliasDuplicateObjects: false, lineWidth: 0 }))
    .join('---\n');
