import { report } from './figures';

/** US$ a million, at list prices that are mostly from 2024. */
const PRICES = {
  eventBridge: 1,
  httpApi: 1,
  sqs: 0.4,
  lambda: 0.2,
  gbSeconds: 13.33,
  writes: 0.625,
  reads: 0.125,
  kms: 3,
};
const MINUTES_A_MONTH = 30 * 24 * 60;
/** Assumed, because nothing here runs on Lambda: the billed time of an invocation, and of each AWS call in it. */
const SECONDS = { invocation: 0.02, call: 0.01 };

export function priceOf(
  { storeCalls, readUnits, writeUnits, entries, wakeUps, kms },
  { gb, requests = 0, invocations = requests, waited = 0 },
) {
  const allInvocations = invocations + wakeUps;
  const seconds = allInvocations * SECONDS.invocation + (storeCalls + entries + kms) * SECONDS.call + waited;
  // A wake-up is sent to a queue, received and deleted.
  const used = {
    eventBridge: entries,
    httpApi: requests,
    sqs: 3 * wakeUps,
    lambda: allInvocations,
    gbSeconds: gb * seconds,
    writes: writeUnits,
    reads: readUnits,
    kms,
  };
  return Object.entries(used).reduce((sum, [item, amount]) => sum + (amount * PRICES[item]) / 1e6, 0);
}

export function bill(counted) {
  const { heartbeat, renewal, sweep, finding, repair, recheck, probe, agent, scan, agentScan, agentDays } = counted;
  console.log(`Counted use: ${JSON.stringify(counted)}`);
  const quiet =
    (MINUTES_A_MONTH / 5) * priceOf(heartbeat, { gb: 0.25, requests: 1 }) +
    (MINUTES_A_MONTH / 60) * priceOf({ ...probe, kms: 1 }, { gb: 0.5, waited: 0.1 }) +
    30 * priceOf({ ...scan, kms: 1 }, { gb: 0.5, waited: 5 }) +
    60 * priceOf(renewal, { gb: 0.5, waited: 0.3 });
  // Its hourly probe reads the agent's record, and not the cluster.
  const withAgent =
    (MINUTES_A_MONTH / 5) * priceOf(heartbeat, { gb: 0.25, requests: 1 }) +
    (MINUTES_A_MONTH / 60) *
      priceOf({ ...probe, storeCalls: probe.storeCalls + 1, readUnits: probe.readUnits + 1 }, { gb: 0.5 }) +
    30 * priceOf(agentScan, { gb: 0.25, requests: agentScan.requests }) +
    (MINUTES_A_MONTH / agent.minutes) * priceOf(agent, { gb: 0.25, requests: agent.requests });
  report('A month of a quiet cluster with an agent', { value: withAgent, baseline: 0.12, unit: 'US$', atMost: 1 });
  // Lambda keeps five 20-second polls open on each of the three queues.
  const shared = MINUTES_A_MONTH * (priceOf(sweep, { gb: 0.25, invocations: 1 }) + (3 * 5 * 3 * PRICES.sqs) / 1e6);
  const oneRepair = priceOf(finding, { gb: 0.25, requests: 1 }) + priceOf(repair, { gb: 0.5, waited: 2 });
  console.log(
    `A month in US$: a quiet cluster ${quiet.toFixed(3)}, shared ${shared.toFixed(2)}; one repair ${oneRepair.toFixed(5)}`,
  );
  // At the longest pause, of a day. Each is taken to unseal its cluster's credentials, as on a cold instance.
  const waiting = 100_000 * 30 * priceOf({ ...recheck, kms: 1 }, { gb: 0.5, waited: 0.2 });
  report('A month of rechecks for 100,000 waiting incidents', { value: waiting, baseline: 50, unit: 'US$', atMost: 1 });
  // The workers' memory is taken for all of it, though an agent's requests need half of that.
  const dayOf = (used) => priceOf(used, { gb: 0.5, requests: used.requests });
  const monthBeyondIdle = (used) => 30 * (dayOf(used) - dayOf(agentDays.idle));
  report('The same through agents, as 100 in each of 1,000 clusters, with the polls that they cause', {
    value: 1000 * monthBeyondIdle(agentDays.waiting),
    baseline: 50,
    unit: 'US$',
    atMost: 1,
  });
  console.log(
    `A month of reviews for 1,000 patches through agents: ${(1000 * monthBeyondIdle(agentDays.patch)).toFixed(2)} US$`,
  );
  for (const clusters of [10, 1000, 10_000]) {
    console.log(
      `  ${clusters} clusters: ${(shared + clusters * quiet).toFixed(2)} quiet, ${(shared + clusters * (quiet + 30 * oneRepair)).toFixed(2)} with a repair a day in each`,
    );
  }
}
