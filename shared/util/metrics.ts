export const METRICS_MEDIA_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

/** Metrics by their names, without the prefix. The manual's table is made from these. */
export type Families = Record<string, { type: 'counter' | 'gauge' | 'histogram'; labels?: string[]; help: string }>;

export type Sample = [value: number, labels?: Record<string, string>, suffix?: '_bucket' | '_sum' | '_count'];

function labelsOf(labels: Record<string, string> = {}): string {
  const pairs = Object.entries(labels).map(
    ([name, value]) => `${name}="${value.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`,
  );
  return pairs.length > 0 ? `{${pairs.join(',')}}` : '';
}

/** Prometheus's text format. A family that is given no samples is left out. */
export function exposition<F extends Families>(
  families: F,
  samples: { [Name in keyof F]?: number | Sample[] },
): string {
  const lines = Object.entries(families).flatMap(([family, { type, help }]) => {
    const [name, given = []] = [`fleetmend_${family}`, samples[family]];
    const rows = (typeof given === 'number' ? [[given] as Sample] : given).map(
      ([value, labels, suffix = '']) => `${name}${suffix}${labelsOf(labels)} ${value}`,
    );
    return rows.length > 0 ? [`# HELP ${name} ${help}`, `# TYPE ${name} ${type}`, ...rows] : [];
  });
  return `${lines.join('\n')}\n`;
}
