import { randomBytes } from 'node:crypto';

export const newSecret = (): string => randomBytes(32).toString('base64url');

export const newForwarderToken = (cluster: string): string => `fmc.${cluster}.${newSecret()}`;
/** The back end finds an agent by the name in its token, which saves each poll a read. */
export const newAgentToken = (cluster: string): string => `fmg.${cluster}.${newSecret()}`;

export const clusterInAgentToken = (token: string): string | undefined =>
  /^fmg\.([\w.-]{1,100})\.[\w-]{20,200}$/.exec(token)?.[1];
