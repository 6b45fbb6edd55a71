import { writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { documentsIn } from '../../adapters/files/manifests/documents';
import { messageOf } from '../../util/errors';
import { some } from '../../util/text';
import { chartOrigin } from '../origins/chart';
import type { ChartUnit, Rendered } from '../unit';
import { orNothing, readWritten } from '../written';
import { chartField, copyChart, hasRemoteSchema, STAND_IN } from './chart-copy';
import { renderedIn } from './objects';
import { type RenderOptions, runTool, withScratch } from './tools';

const MAX_RELEASE_NAME = 53;

const releaseNamedAfter = (chart: string): string =>
  (
    chart
      .toLowerCase()
      .slice(0, MAX_RELEASE_NAME)
      .match(/[a-z\d]+/g) ?? ['release']
  ).join('-');

const describeMissing = (names: string[]): string =>
  `It depends on ${some(names)}, which its charts folder lacks. Add --download, or run "helm dependency build".`;

async function template(unit: ChartUnit, scratch: string, options: RenderOptions): Promise<string> {
  const { folder, namespace = 'default', values, settings } = unit;
  const release = unit.release ?? releaseNamedAfter(chartField(folder, 'name', options.repository) ?? basename(folder));
  const copy = join(scratch, 'chart');
  const missing = await copyChart(folder, copy, scratch, options);
  const valueFiles = values.map(({ value }, at) => {
    const file = join(scratch, `values-${at}.json`);
    writeFileSync(file, JSON.stringify(value ?? {}));
    return `--values=${file}`;
  });
  const flags = [`--namespace=${namespace}`, '--skip-tests', ...valueFiles, ...settings];
  if (!options.download && hasRemoteSchema(copy)) flags.push('--skip-schema-validation');
  const own = join(folder, 'values.yaml');
  const defaults = orNothing(() => readWritten(own, options.repository));
  const pairs = settings.flatMap((each) => each.replace(/^[^=]*=/, '').split(',')).map((pair) => pair.split(/=(.*)/s));
  const allValues = [Object.fromEntries(pairs), ...[...defaults, ...values].map(({ value }) => value)];
  const output = await runTool(['helm', 'template', ...flags, '--', release, copy], scratch, options, allValues).catch(
    (error) => {
      // Our own message about a file that does not parse has its line.
      if (messageOf(error).includes('load values.yaml')) readWritten(own, options.repository);
      if (missing.length > 0) throw new Error(`${describeMissing(missing)} Without that, ${messageOf(error)}`);
      const wantsValue = !unit.release && /execution error|specifications of the schema/.test(messageOf(error));
      throw wantsValue ? new Error(`${messageOf(error)} Give it values with --values or --set.`) : error;
    },
  );
  if (output === undefined) throw new Error('It needs helm, which is not on the PATH.');
  const needed = [...output.matchAll(new RegExp(`/([\\w.-]+)/templates/stand-in.yaml\\s+kind: ${STAND_IN}`, 'g'))];
  if (needed.length > 0) throw new Error(describeMissing(needed.map(([, name = '']) => name)));
  return output;
}

export async function renderChart(unit: ChartUnit, options: RenderOptions): Promise<Rendered[]> {
  const output = await withScratch((scratch) => template(unit, scratch, options));
  const name = `what Helm made of ${options.repository.show(unit.folder)}`;
  const locate = chartOrigin(unit, options.repository);
  let source = '';
  return output.split(/^(?=---\s)/m).flatMap((text) => {
    source = /^# Source: (.+)$/m.exec(text)?.[1] ?? source;
    const from = source;
    return [...documentsIn(text, `${name} (${from})`)]
      .flatMap((document) => renderedIn(document, name, unit.namespace, (path) => locate(from, document, path)))
      .map((each) => ({ ...each, isFromChart: !unit.isOnlyTemplate, template: from }));
  });
}
