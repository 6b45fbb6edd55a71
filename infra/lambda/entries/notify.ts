import { notify } from '../../../functions/notify';
import { corePorts } from '../core';
import { forgePort, sinkPorts, slackPort } from '../secrets';

export const handler = notify({
  ...corePorts(),
  slack: slackPort(),
  forge: forgePort(),
  ...sinkPorts(),
});
