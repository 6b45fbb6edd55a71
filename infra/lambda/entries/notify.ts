import { notify } from '../../../functions/notify';
import { corePorts } from '../core';
import { forgePort, slackPort } from '../secrets';

export const handler = notify({
  ...corePorts(),
  slack: slackPort(),
  forge: forgePort(),
  publicUrl: process.env.FLEETMEND_PUBLIC_URL,
});
