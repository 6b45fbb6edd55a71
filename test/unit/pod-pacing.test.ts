import { Outbox } from '../../forwarder/outbox';
import { PodReports } from '../../forwarder/pod-reports';
import { MAX_SAVED_READS, ReadBudget } from '../../forwarder/read-budget';
import { SecretWrites } from '../../forwarder/secret-writes';
import { iso, MINUTE, SECOND } from '../../shared/util/time';

let now;
beforeEach(() => {
  now = Date.parse('2030-01-02T00:00:00Z');
});

describe('the budget for reading logs', () => {
  let budget, served;
  beforeEach(() => {
    [budget, served] = [new ReadBudget(() => now), []];
  });
  function add(count, namespace, urgency) {
    const run = async () => {
      budget.spend();
      served.push(namespace);
    };
    for (let at = 0; at < count; at++) budget.schedule(`${namespace}/${at}`, { namespace, urgency, dueAt: now, run });
  }
  /** Returns what is late at the end. */
  async function pass(seconds) {
    let late;
    for (let at = 0; at < seconds; at++) {
      now += SECOND;
      late = budget.startDue();
      await new Promise(setImmediate);
    }
    return late;
  }

  test("bounds a storm of crashes, says that it is behind, and lets no namespace hide another's", async () => {
    add(1000, 'storm', 'crash');
    add(1, 'routine', 'routine');
    add(1, 'started', 'soon');
    add(1, 'crashed', 'crash');
    const late = await pass(200);
    expect(served.slice(0, 4)).toEqual(['storm', 'crashed', 'storm', 'started']);
    expect(served.length).toBeLessThanOrEqual(MAX_SAVED_READS + 200);
    expect([late, served.includes('routine')]).toEqual([{ urgent: 1002 - served.length, routine: 0 }, false]);
  });

  test('does not make an urgent sample wait for the crashes of every other namespace', async () => {
    for (let at = 0; at < 100; at++) add(2, `storm-${at}`, 'crash');
    add(2, 'started', 'soon');
    await pass(1);
    expect(served.filter((namespace) => namespace === 'started')).toHaveLength(2);
  });

  test('keeps some reads from routine samples, so that crashes do not wait', async () => {
    add(1000, 'healthy', 'routine');
    expect(await pass(200)).toEqual({ urgent: 0, routine: 0 });
    add(8, 'crashed', 'crash');
    await pass(1);
    expect(served.slice(-8)).toEqual(Array(8).fill('crashed'));
  });
});

describe('a symptom', () => {
  let outbox, writes, reports, version;
  const profile = {
    namespace: 'shop',
    workload: { kind: 'Job', name: 'a' },
    serviceAccount: 'a',
    secrets: ['db'],
    secretFolders: ['/keys'],
    hasToken: true,
  };

  /** A write of the Secret by the manager that owns its data. */
  function write(labels, applied) {
    const annotations = applied && {
      'kubectl.kubernetes.io/last-applied-configuration': JSON.stringify({ metadata: { labels }, ...applied }),
    };
    const managedFields = [{ time: iso(now), fieldsV1: { 'f:data': {} } }];
    const metadata = { namespace: 'shop', resourceVersion: String(++version), labels, annotations, managedFields };
    writes.note({ cells: ['db', 'Opaque', 1], object: { metadata } }, false);
  }
  function isSent(fact, { createdAt = 1, ...changes } = {}) {
    const before = outbox.sightings;
    reports.report(
      { source: 'pods', container: 'main', pod: { name: 'a-1', createdAt, profile: { ...profile, ...changes } } },
      [{ fact }],
    );
    return outbox.sightings > before;
  }
  const refused = { kind: 'password-refused' };
  beforeEach(() => {
    [outbox, writes, version] = [new Outbox(() => {}), new SecretWrites(() => now), 0];
    reports = new PodReports(outbox, writes, () => now);
    write({ release: '1' }, { data: { password: 'a' } });
    writes.onList('ends');
  });

  test('that repeats is sent at growing pauses, and at once for a new pod or a new value', () => {
    const minutes = [];
    for (let minute = 0; minute < 40; minute++, now += MINUTE) if (isSent(refused)) minutes.push(minute);
    expect(minutes).toEqual([0, 1, 2, 4, 8, 16, 26, 36]);
    expect([isSent(refused, { createdAt: 2 }), isSent(refused), isSent(refused, { createdAt: 2 })]).toEqual([
      true,
      false,
      false,
    ]);
    write({ release: '2' }, { data: { password: 'a' } });
    expect(isSent(refused)).toBe(false);
    write({ release: '3' }, { data: { password: 'b' } });
    expect([isSent(refused), isSent(refused)]).toEqual([true, false]);
  });

  test('is sent once more as soon as a changed file has had three minutes to reach its pod', () => {
    write({ release: '1' }, { data: { password: 'b' } });
    const [changedAt, sent] = [now, []];
    for (const seconds of [10, 40, 70, 115, 175, 195, 200]) {
      now = changedAt + seconds * 1000;
      if (isSent(refused)) sent.push(seconds);
    }
    expect(sent).toEqual([10, 40, 115, 195]);
  });

  test('says when the values were last written, after a run of writes that changed only labels', () => {
    const valuesAt = now;
    for (const release of ['2', '3']) {
      now += MINUTE;
      write({ release }, { data: { password: 'a' } });
    }
    isSent(refused);
    expect(outbox.take().findings[0].origin.relabelled).toEqual([{ name: 'db', at: now, valuesAt }]);
  });

  test("that names a missing file is sent only if the file would be in a Secret's folder", () => {
    const files = ['/keys/tls.crt', '/keys/old/tls.crt', '/uploads/payslip.pdf'];
    expect(files.filter((file) => isSent({ kind: 'workload-failing', file }))).toEqual(['/keys/tls.crt']);
  });

  test('from a pod that reads no Secret is sent only if it is a 403 with a token mounted, or names a Secret', () => {
    const forbidden = { kind: 'workload-failing', sign: 'forbidden' };
    const mismatch = { kind: 'key-pair-mismatch' };
    expect([refused, mismatch].map((fact) => isSent(fact, { secrets: [] }))).toEqual([false, false]);
    expect(isSent(forbidden, { secrets: [], hasToken: false })).toBe(false);
    expect([forbidden, { ...mismatch, name: 'edge' }].map((fact) => isSent(fact, { secrets: [] }))).toEqual([
      true,
      true,
    ]);
  });
});
