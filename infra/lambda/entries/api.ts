import consoleFiles from 'virtual:console';
import { api } from '../../../functions/api';
import { clusterPorts } from '../clusters';
import { corePorts } from '../core';
import { adminTokenPort, identityPort, sinkPorts, slackPort } from '../secrets';

export const handler = api({
  ...corePorts(),
  ...clusterPorts(),
  ...sinkPorts(),
  slack: slackPort(),
  adminToken: adminTokenPort(),
  identityProvider: identityPort(),
  consoleFiles: async () => consoleFiles,
});
