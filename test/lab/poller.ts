import { onCleanup, sleep } from './processes';

/** Makes a call again and again, until it is stopped. `stop` gives how many were made, and every failure. */
export function polling(call, pauseMs = 10) {
  const result = { calls: 0, failures: [] };
  let isRunning = true;
  const loop = (async () => {
    for (; isRunning; result.calls++) {
      await call().catch((error) => result.failures.push(error.message));
      await sleep(pauseMs);
    }
    return result;
  })();
  function stop() {
    isRunning = false;
    return loop;
  }
  onCleanup(stop);
  return { stop };
}
