const PASS_MARK = 0.9;
const SCORES = ['staged', 'ended', 'named', 'useless', 'unseen', 'wrong', 'quiet', 'false alarm', 'not staged'];

const count = (results, ...scores) => results.filter(({ score }) => scores.includes(score)).length;

function totalsOf(title, results) {
  const counts = SCORES.filter((score) => count(results, score) > 0).map(
    (score) => `${count(results, score)} ${score}`,
  );
  return results.length > 0 ? [`${results.length} ${title}: ${counts.join(', ')}.`] : [];
}

function lineOf({ name, score, approvals, why = '' }) {
  const asked = approvals ? `${approvals} approval${approvals > 1 ? 's' : ''}` : '';
  return `${name.padEnd(30)} ${score.padEnd(12)} ${asked.padEnd(12)} ${why}`.trimEnd();
}

/** The lines to print, and whether the run has passed. */
export function summaryOf({ results, strays = [] }) {
  const [faults, others] = [results.filter(({ isQuiet }) => !isQuiet), results.filter(({ isQuiet }) => isQuiet)];
  const good = count(faults, 'ended', 'named', 'staged');
  const failures = count(results, 'wrong', 'false alarm', 'not staged') + strays.length;
  const share = `${Math.floor((100 * good) / faults.length)}% of the faults were ended or named, and ${100 * PASS_MARK}% must be.`;
  const lines = [
    ...[...faults, ...others].map(lineOf),
    ...strays.map(({ summary }) => lineOf({ name: '(no case)', score: 'false alarm', why: summary })),
    '',
    ...totalsOf('faults', faults),
    ...totalsOf('healthy workloads and unrelated failures', others),
    ...(faults.some(({ incidents }) => incidents) ? [share] : []),
  ];
  return { lines, hasPassed: failures === 0 && good >= PASS_MARK * faults.length };
}

/** The same for "fleetmend why". It must name every cause that the engine can name. */
export function summaryOfWhy({ results }) {
  const faults = results.filter(({ isQuiet }) => !isQuiet);
  const forTenant = faults.flatMap(({ tenantScore }) => (tenantScore ? { score: tenantScore } : []));
  const missed = faults.filter(({ score, isExcused }) => score !== 'named' && !isExcused);
  return {
    lines: [...summaryOf({ results }).lines, ...totalsOf('faults, asked by a tenant with the role "edit"', forTenant)],
    hasPassed: missed.length + count(results, 'wrong', 'false alarm', 'not staged') === 0,
  };
}
