import { addWordings } from '../../findings/scanner';
import { wordingsSchema } from '../../findings/user-wordings';
import { readYamlFile } from './yaml-file';

/** Import this only when there is a file: its parsers would be a fifth of the forwarder's memory. */
export const loadWordings = (file: string): void => addWordings(readYamlFile(file, 'wordings file', wordingsSchema));
