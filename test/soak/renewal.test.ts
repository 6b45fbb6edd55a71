import { startControlPlane } from '../lab/control-plane';
import { enforcingDirectly, withAgent } from '../lab/fleetmend';
import { decoded } from '../lab/kube-api';
import { polling } from '../lab/poller';
import { cleanUp, eventually, sleep } from '../lab/processes';
import { stageOn } from '../lab/stage';

/** The shortest lifetime that an API server gives. */
const SECONDS = 600;

afterAll(cleanUp);

test.concurrent.each([
  ['directly', enforcingDirectly],
  ['by an agent', withAgent],
])(
  'a ten-minute token is renewed twice %s, and authenticates throughout',
  async (way, join) => {
    const plane = await startControlPlane();
    const [{ admin }, stage] = [plane, stageOn(plane)];
    await stage.account(await stage.namespace('shop'), 'app');
    const token = { serviceAccount: 'app', audience: 'lab', expirationSeconds: SECONDS };
    const fleetmend = await join(plane, {
      policy: { graceSeconds: 0, rules: [{ action: 'approve' }], secretSources: [{ match: { name: 'login' }, token }] },
    });
    await stage.warn('shop', 'secret shop/login not found');
    await fleetmend.approve(await fleetmend.incident({ name: 'login' }, 'awaiting-approval'));

    const isAccepted = async (token) =>
      (await admin.call('POST', '/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token, audiences: ['lab'] } }))
        .status.authenticated;
    const seenAt = new Map();
    const poller = polling(async () => {
      const token = decoded((await admin.read('Secret', 'shop', 'login')).data.token);
      if (!seenAt.has(token)) seenAt.set(token, Date.now());
      if (!(await isAccepted(token))) throw new Error('The token was refused.');
    }, 200);
    await eventually(() => seenAt.size === 3, 'two renewals', 2 * SECONDS * 1000);
    await sleep(5000);
    const { calls, failures } = await poller.stop();
    const [first, second, third] = seenAt.values();
    process.stderr.write(
      `Renewed ${way} after ${(second - first) / 1000} s and ${(third - second) / 1000} s, in ${calls} checks.\n`,
    );
    expect([failures, await isAccepted([...seenAt.keys()][0])]).toEqual([[], undefined]);
  },
  3 * SECONDS * 1000,
);
