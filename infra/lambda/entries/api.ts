import { api } from '../../../functions/api';
import { clusterPorts } from '../clusters';
import { corePorts } from '../core';
import { adminTokenPort, identityPort, slackPort } from '../secrets';

export const handler = api({
  ...corePorts(),
  ...clusterPorts(),
  slack: slackPort(),
  adminToken: adminTokenPort(),
  identityProvider: identityPort(),
  consoleFiles: async () => (await import('virtual:console')).default,
});
