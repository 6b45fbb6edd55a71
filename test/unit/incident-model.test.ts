import fc from 'fast-check';
import { Problem } from '../../shared/domain/errors';
import { placeOf } from '../../shared/domain/incident/git-fix';
import { paperCluster } from '../lab/paper-cluster';

// People, pull requests and time act on one incident in random order. A ledger that shares no code with the product
// records what they allowed, from what the API would have shown them. Every grant is checked against the ledger.

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const RESOURCES = ['widgets', 'gadgets'];
const RULES = {
  auto: { action: 'auto' },
  one: { action: 'approve' },
  two: { action: 'approve', approvals: 2 },
  git: { action: 'pull-request' },
  observe: { action: 'observe' },
};
/** Ann has made the token "anns-robot", so the two are one person. */
const ACTORS = {
  ann: { by: 'ann' },
  bob: { by: 'bob' },
  cat: { by: 'cat' },
  'anns-robot': { by: 'anns-robot', makers: ['ann'] },
};
const personOf = (name) => (name === 'anns-robot' ? 'ann' : name);

const one = (...values) => fc.constantFrom(...values);
const move = (is, fields = {}) => fc.record({ is: fc.constant(is), ...fields });
const often = (weight, arbitrary) => ({ weight, arbitrary });
const who = one(...Object.keys(ACTORS));
const DECISIONS = [
  often(8, move('work')),
  often(8, move('approve', { who, without: one(undefined, undefined, undefined, ...RESOURCES) })),
  often(3, move('refuse', { who, verb: one('reject', 'reject', 'undo', 'undo', 'cancel') })),
  often(2, move('wave', { who, step: one('queue', 'turn', 'turn', 'halt') })),
  often(5, move('pullRequest', { step: one('open', 'open', 'close', 'close', 'merge') })),
  often(1, move('revoke', { who })),
  often(2, move('snooze', { who, ms: one(HOUR, 7 * DAY, 7 * DAY, undefined) })),
  often(1, move('wait', { ms: one(MINUTE, HOUR + 1, DAY + 1) })),
];
const CHANGES = [
  often(4, move('settle')),
  often(6, move('deny', { resource: one(...RESOURCES) })),
  often(2, move('pause')),
  often(2, move('fixByHand')),
  often(1, move('policy', { rule: one(...Object.keys(RULES)) })),
];
const movesOf = (kinds, length) => fc.array(fc.oneof(...kinds), { minLength: length, maxLength: length });
/** Short plays of nothing but decisions find the races between two approvers. Long ones follow several outages. */
const script = fc.oneof(
  often(2, fc.record({ rule: one('two'), moves: movesOf(DECISIONS, 16) })),
  fc.record({ rule: one('auto', 'one', 'one', 'two', 'git'), moves: movesOf([...DECISIONS, ...CHANGES], 45) }),
);

const planned = (view) => view.plan?.checks.map(({ right }) => right.resource) ?? [];

function newPlay(spoil) {
  const ledger = {
    rule: undefined,
    approvals: [],
    refused: new Set(),
    undone: new Set(),
    leftOut: new Set(),
    hasSaidNo: false,
  };
  const play = { ledger, wrongs: [], played: [], writes: 0, reported: new Set(), wave: undefined };
  const onWrite = (resources) => {
    play.writes++;
    play.wrongs.push(...whyNotAllowed(play, resources));
    for (const each of resources) for (const set of [ledger.refused, ledger.undone, ledger.leftOut]) set.delete(each);
    ledger.approvals = [];
  };
  return Object.assign(play, { paper: paperCluster({ onWrite, spoil }) });
}

function whyNotAllowed({ ledger, paper: { world } }, resources) {
  const { rule, approvals, refused, undone } = ledger;
  if (world.pause) return ['a grant during a pause'];
  if (rule === 'observe' || rule === 'git') return ['a grant against policy'];
  const isRefused = resources.some((each) => refused.has(each) || undone.has(each));
  if (rule === 'auto' && !isRefused) return [];
  const forPlan = approvals.filter(({ shown }) => resources.every((each) => shown.includes(each)));
  const tests = [
    ['a grant with too few approvals', () => true],
    ['an approval outlived a rejection', ({ isRejected }) => !isRejected],
    ['an approval outlived its approver', ({ name }) => !world.revoked.has(name)],
    ['an approval outlived its time', ({ at }) => at > world.now - DAY - HOUR],
  ];
  const needed = RULES[rule].approvals ?? 1;
  let valid = forPlan;
  for (const [wrong, holds] of tests) {
    valid = valid.filter(holds);
    if (new Set(valid.map(({ name }) => name)).size < needed) return [wrong];
  }
  if (new Set(valid.map(({ name }) => personOf(name))).size < needed) return ['one person approved twice'];
  if (!valid.some(({ at }) => at > world.now - HOUR)) return ['an approval outlived its time'];
  return isRefused && !valid.some(({ isNamed }) => isNamed) ? ['a group lifted a rejection'] : [];
}

/** Whether the product took the event. A refusal changes nothing. */
function isTaken({ paper }, event) {
  try {
    paper.apply(event);
    return true;
  } catch (error) {
    if (error instanceof Problem) return false;
    throw error;
  }
}

function noteRejection({ ledger }, resources, verb) {
  for (const each of resources) ledger[verb === 'undo' ? 'undone' : 'refused'].add(each);
  for (const approval of ledger.approvals) approval.isRejected = true;
  ledger.hasSaidNo = true;
}

function approve(play, name, shown, extra) {
  const { paper, ledger } = play;
  const { without = [], rollout } = extra;
  const decision = {
    verb: 'approve',
    ...ACTORS[name],
    planHash: shown.plan?.hash,
    pause: paper.world.pause,
    voided: paper.voided(),
    ...extra,
  };
  if (paper.world.revoked.has(name) || !isTaken(play, { type: 'decided', ...decision })) return;
  const leftOut = planned(shown).filter((each) => without.includes(each));
  for (const each of leftOut) for (const set of [ledger.refused, ledger.leftOut]) set.add(each);
  const kept = planned(shown).filter((each) => !leftOut.includes(each));
  ledger.approvals.push({ name, shown: kept, at: paper.world.now, isNamed: !rollout });
}

/** Everything that is due within a day is done, while the program goes on reporting what it is denied. */
async function settle(play) {
  const { paper } = play;
  const until = paper.world.now + 2 * MINUTE;
  for (const resource of [...play.reported].filter(paper.isDenied)) paper.report(resource);
  for (let passes = 0; (paper.dueAt() ?? Infinity) <= until; passes++) {
    if (passes > 50) return void play.wrongs.push('it never comes to rest');
    paper.world.now = Math.max(paper.world.now, paper.dueAt());
    await paper.pass();
  }
}

const isClosed = ({ state }) => state === 'repaired' || state === 'resolved';

const MOVES = {
  settle,
  async work({ paper }) {
    paper.world.now += 2000;
    await paper.pass();
  },
  wait({ paper }, { ms }) {
    paper.world.now += ms;
  },
  /** The owner takes a right away, or the program finds that it never had it. */
  async deny(play, { resource }) {
    const { paper } = play;
    const isNewOutage = play.wasWell && ![...play.reported].some(paper.isDenied);
    paper.world.lasting.delete(resource);
    if (!paper.isDenied(resource)) return;
    play.reported.add(resource);
    play.wasWell = false;
    paper.report(resource);
    if (!isNewOutage) return;
    await settle(play);
    if (paper.view().snoozedUntil) play.wrongs.push('a snooze hid a later outage');
    if (['rejected', 'undone'].includes(paper.view().state)) play.wrongs.push('a rejection hid a later outage');
  },
  /** The owner gives the account all that it needs, and nobody asks fleetmend to look. */
  async fixByHand(play) {
    const { paper } = play;
    for (const resource of RESOURCES) paper.world.lasting.add(resource);
    for (const ms of [0, DAY, DAY]) {
      paper.world.now += ms;
      await settle(play);
    }
    play.wasWell = true;
    play.ledger.snoozedUntil = undefined;
    if (!isClosed(paper.view())) play.wrongs.push('a fault that has gone is still shown');
  },
  approve: (play, { who, without }) => approve(play, who, play.paper.view(), { without: without && [without] }),
  refuse(play, { who, verb }) {
    const { paper } = play;
    const resources = verb === 'undo' ? [...paper.world.patched] : planned(paper.view());
    if (isTaken(play, { type: 'decided', verb, ...ACTORS[who] })) noteRejection(play, resources, verb);
  },
  wave(play, { who, step }) {
    const { paper, wave } = play;
    if (step === 'queue') {
      const shown = paper.view();
      if (!shown.actions.includes('approve') || paper.world.revoked.has(who)) return;
      play.wave = { id: `rollout-${paper.world.now}`, who, shown, at: paper.world.now };
      const reason = { code: 'waits-for-wave', by: who, wave: 'prod', rollout: play.wave.id };
      return paper.apply({
        type: 'queued',
        rollout: play.wave.id,
        planHash: shown.plan.hash,
        reason,
        revision: shown.revision,
      });
    }
    if (!wave) return;
    play.wave = undefined;
    const { id: rollout, shown, at } = wave;
    if (step === 'turn')
      approve(play, wave.who, shown, { rollout, revision: shown.revision, at, turnAt: paper.world.now });
    else
      paper.apply({
        type: 'dequeued',
        rollout,
        reason: { code: 'rollout-ended', by: wave.who, rollout },
        revision: shown.revision,
      });
  },
  pullRequest(play, { step }) {
    const { paper } = play;
    const record = paper.record();
    const change = (state) =>
      paper.apply({
        type: 'pullRequestChanged',
        id: paper.record().pullRequest.id,
        changes: { state, url: 'pulls/1' },
      });
    if (step === 'open') {
      const place = placeOf(paper.world.policy, { name: 'a', labels: {} }, record);
      if (!place.refusal && isTaken(play, { type: 'pullRequestAsked', place, by: 'ann' })) change('open');
    } else if (record.pullRequest?.state === 'open' && record.state !== 'repairing') {
      if (step === 'close') noteRejection(play, planned(paper.view()));
      change(step === 'close' ? 'closed' : 'merged');
    }
  },
  /** The ledger of consent hears nothing of it, so a grant that it led to would be found out. */
  snooze(play, { who, ms }) {
    const { paper, ledger } = play;
    const decided = ({ state, revision, consent, hold: { snooze, ...hold } }) =>
      JSON.stringify([state, revision, consent.is, consent.approvals?.length, hold]);
    const [before, at] = [decided(paper.record()), paper.world.now];
    const until = ms && at + ms;
    if (isTaken(play, { type: 'snoozeAsked', by: who, at, until })) {
      ledger.snoozedUntil = until;
      if (Boolean(paper.view().snoozedUntil) !== Boolean(until))
        play.wrongs.push('a snooze was not as it was asked for');
    }
    if (decided(paper.record()) !== before) play.wrongs.push('a snooze decided something');
  },
  revoke({ paper }, { who }) {
    paper.world.revoked.add(who);
  },
  pause({ paper }) {
    paper.world.pause = paper.world.pause ? undefined : { by: 'ann' };
    paper.apply({ type: 'recheckRequested', isRoutine: true });
  },
  policy({ paper, ledger }, { rule }) {
    ledger.rule = rule;
    paper.setPolicy(RULES[rule]);
    paper.apply({ type: 'recheckRequested', isRoutine: true });
  },
};

/** What must be so of the incident as it is shown, after every move. */
function checkView({ paper, ledger, wrongs }) {
  const view = paper.view();
  const { state, history, fix, reason } = view;
  const offersLeftOut = planned(view).some((each) => ledger.leftOut.has(each));
  const offersOthers = planned(view).some((each) => !ledger.leftOut.has(each));
  const holds = {
    'its history does not end in its state': history.at(-1).state === state,
    'a snooze outlasted its time or its fault': !view.snoozedUntil || ledger.snoozedUntil > paper.world.now,
    'a snooze hides a run, or a fault that has ended': !view.snoozedUntil || !(isClosed(view) || state === 'repairing'),
    'it waits with nothing due': isClosed(view) || paper.dueAt() !== undefined,
    'a right that was left out came back after an undo':
      state !== 'undone' ||
      view.busy ||
      !offersOthers ||
      !(offersLeftOut || [...ledger.leftOut].some((each) => fix?.yaml.includes(each))),
    'an approval in part is called a rejection': ledger.hasSaidNo || !reason.startsWith('Rejected'),
  };
  wrongs.push(...Object.keys(holds).filter((wrong) => !holds[wrong]));
}

async function playOut({ rule, moves }, spoil) {
  const play = newPlay(spoil);
  const opening = [{ is: 'policy', rule }, { is: 'deny', resource: RESOURCES[0] }, { is: 'settle' }];
  for (const each of [...opening, ...moves]) {
    play.paper.world.now += 5;
    await MOVES[each.is](play, each);
    // Undoing a patch that the owner's own rights have replaced does not reject those rights.
    for (const resource of play.paper.world.lasting) play.ledger.undone.delete(resource);
    if (play.ledger.snoozedUntil <= play.paper.world.now) play.paper.apply({ type: 'snoozeDue' });
    checkView(play);
    play.played.push(each);
    if (play.wrongs.length > 0) break;
  }
  return play;
}

const SEED = Number(process.env.FLEETMEND_MODEL_SEED ?? 20_300_101);
const PLAYS = Number(process.env.FLEETMEND_MODEL_PLAYS ?? 240);
const scripts = fc.sample(script, { seed: SEED, numRuns: PLAYS });

/** The first play that goes wrong, with its moves so far. */
async function firstWrong(spoil) {
  let writes = 0;
  for (const each of scripts) {
    const { wrongs, paper, played, ...play } = await playOut(each, spoil);
    const history = paper.view().history.map(({ state, reason }) => `${state}: ${reason}`);
    if (wrongs.length > 0) return { wrong: wrongs[0], moves: played.map((move) => JSON.stringify(move)), history };
    writes += play.writes;
  }
  return { writes };
}

test('no grant is made without consent that still holds, and no rejection hides what happens later', async () => {
  const { writes, ...wrong } = await firstWrong();
  expect(wrong).toEqual({});
  expect(writes).toBeGreaterThan(PLAYS / 4);
});

test('closing the pull request ends the first of two approvals', async () => {
  const approval = (who) => [{ is: 'approve', who }, { is: 'settle' }];
  const closing = ['open', 'close'].map((step) => ({ is: 'pullRequest', step }));
  const { paper, writes } = await playOut({ rule: 'two', moves: [...approval('ann'), ...closing, ...approval('bob')] });
  expect([writes, paper.view().partialApprovals]).toMatchObject([0, [{ by: 'bob' }]]);
});

const isClosing = ({ changes }) => changes?.state === 'closed';
const withOtherNames = ({ consent }) => ({
  ...consent,
  approvals: consent.approvals?.map((each) => ({ ...each, by: `${each.by} again` })),
});

test.each([
  [
    'a closed pull request leaves consent as it was',
    'an approval outlived a rejection',
    (before, after, event) => (isClosing(event) ? { ...after, consent: before.consent } : after),
  ],
  [
    'a rejection leaves consent as it was',
    'an approval outlived a rejection',
    (before, after, { verb }) => (verb === 'reject' ? { ...after, consent: before.consent } : after),
  ],
  [
    'an approval never expires',
    'an approval outlived its time',
    (_, after) =>
      after.consent.is === 'granted' ? { ...after, consent: { ...after.consent, expiresAt: 4e12 } } : after,
  ],
  [
    'it forgets who approved',
    /outlived|too few approvals|approved twice/,
    (_, after) => ({ ...after, consent: withOtherNames(after) }),
  ],
  [
    'a rejection still counts as current after its fault has ended',
    'a rejection hid a later outage',
    (_, { hold, ...after }) => ({
      ...after,
      hold: { ...hold, rejections: hold.rejections.map(({ isPast, ...each }) => each) },
    }),
  ],
  [
    'only a person or its time ends a snooze',
    /a snooze (hides|hid|outlasted)/,
    (before, after, { type }) =>
      type.startsWith('snooze') ? after : { ...after, hold: { ...after.hold, snooze: before.hold.snooze } },
  ],
])('the model fails if %s', async (_, wrong, spoil) => {
  expect((await firstWrong(spoil)).wrong).toMatch(wrong);
});
