import { missingSecret } from './missing-secret';
import { rbac } from './rbac';
import type { Repair } from './repair';
import { secretType } from './secret-type';
import { serviceAccount } from './service-account';
import { token } from './token';

/** A fact goes to the first repair that claims it. */
export const REPAIRS: Repair[] = [rbac, token, secretType, missingSecret, serviceAccount];

export const REPAIR_NAMES = REPAIRS.map(({ name }) => name);

export const repairNamed = (name: string): Repair | undefined => REPAIRS.find((repair) => repair.name === name);
