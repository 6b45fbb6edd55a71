import { readYamlFile } from '../shared/adapters/files/yaml-file';
import { type Policy, policySchema } from '../shared/domain/policy/schema';

export const readPolicy = (file: string): Policy => readYamlFile(file, 'policy', policySchema);
