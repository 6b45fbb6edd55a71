import type { AlertName } from '../alerts/alert';

// What the console calls each kind of fault. The API's search finds these words too.

const ALERT_WORDS: Record<AlertName, string> = {
  'unreachable-cluster': 'A cluster cannot be reached',
  'silent-cluster': 'A cluster has gone silent',
  'blind-source': 'A source is failing',
  'dropped-findings': 'Findings were dropped',
  'incomplete-scan': 'A scheduled scan is incomplete',
  flood: 'Too many faults at once',
  budget: 'A budget of repairs is spent',
  credentials: "A cluster's credentials are failing",
  slack: 'Slack refuses messages',
  renewal: 'A renewal is failing',
  'newer-version': 'A newer fleetmend wrote some records',
  git: 'A forge refuses pull requests',
  sink: 'A sink takes no messages',
};

export const REPAIR_WORDS: Partial<Record<string, string>> = {
  rbac: 'Denied a right',
  token: 'No token Secret',
  'secret-type': 'Secret of the wrong type',
  'missing-secret': 'Missing Secret or key',
  'service-account': 'Missing ServiceAccount',
  'image-pull': 'Image pull refused',
  'secret-value': 'Malformed value',
  restart: 'Pods need a restart',
  ...ALERT_WORDS,
};

export const isAlert = (repair: string): boolean => Object.hasOwn(ALERT_WORDS, repair);
export const repairWords = (repair: string): string =>
  REPAIR_WORDS[repair] ?? repair.charAt(0).toUpperCase() + repair.slice(1).replaceAll('-', ' ');
