import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BIN } from '../lab/fleetmend';
import { eventually, ROOT, runProgram, scratchFolder, start } from '../lab/processes';
import { tool } from '../lab/tools';

/** These are safe to repeat, until the cluster has caught up with the page. */
const MAY_REPEAT = /^(?:kubectl get|fleetmend (?:why|used-by|credentials|\S+ (?:list|show|check)|patch retire))\b/;
const KEEPS_RUNNING = /^fleetmend run\b/;

/** What differs from one run to the next. */
const CHANGING = [
  [/-[a-z0-9]{8,10}-[a-z0-9]{5}\b/g, '-POD'],
  [/\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+Z?)?/g, 'TIME'],
  [/\b(?:\d+[smhd])+\b/g, 'AGE'],
  [/\b\d+ (?=records|\(AGE ago)/g, 'N '],
  [/https?:\/\/\S*\w/g, 'URL'],
  [/\b[0-9a-f]{7,12}\b(?!-)/g, 'COMMIT'],
  [/[ \t]+/g, ' '],
];
const steady = (text) =>
  CHANGING.reduce((all, [pattern, name]) => all.replace(pattern, name), text)
    .replace(/ $/gm, '')
    .trim();

/** Whether a command printed what the page shows. There, "..." stands for anything that was left out. */
function isAsShown(printed, shown) {
  const parts = steady(shown).split(/\s*\.\.\.\s*/);
  const pattern = parts.map((part) => part.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('.*');
  return new RegExp(`^${pattern}$`, 's').test(steady(printed));
}

/** The commands of a page's "console" blocks, each with the output that the page shows for it. */
function commandsOf(page) {
  const blocks = [...readFileSync(join(ROOT, page), 'utf8').matchAll(/^```console\n(.*?)^```/gms)];
  return blocks.flatMap(([, block]) =>
    block
      .split(/^\$ /m)
      .slice(1)
      .map((part) => ({ command: part.split('\n', 1)[0], shown: part.slice(part.indexOf('\n') + 1) })),
  );
}

/** The variables of a terminal in which fleetmend is installed as "npm link" does it. `adds` goes after "cluster add". */
export function terminalFor({ kubeconfig }, adds = '') {
  const home = scratchFolder();
  for (const folder of ['bin', 'lib/node_modules']) mkdirSync(join(home, folder), { recursive: true });
  symlinkSync(ROOT, join(home, 'lib/node_modules/fleetmend'));
  const script = `#!/bin/sh\n[ "$1 $2" != "cluster add" ] || set -- "$@" ${adds}\nexec "${process.execPath}" "${BIN}" "$@"\n`;
  writeFileSync(join(home, 'bin/fleetmend'), script, { mode: 0o755 });
  writeFileSync(join(home, '.gitconfig'), '[user]\nname = Reader\nemail = reader@lab.example\n');
  const PATH = [join(home, 'bin'), process.env.PATH, dirname(tool('kubectl')), dirname(tool('helm'))].join(':');
  return { HOME: home, PATH, KUBECONFIG: kubeconfig, npm_config_prefix: home };
}

/** Types a page's commands, and fails if one prints something else than the page shows. Returns the folder that it ends in. */
export async function follow(page, env, cwd = env.HOME) {
  const commands = commandsOf(page);
  expect(commands.length).toBeGreaterThan(0);
  let running;
  for (const { command, shown } of commands) {
    const check = (printed) => {
      if (isAsShown(printed, shown)) return true;
      throw new Error(`${page}: "${command}" printed:\n${printed}\nBut the page shows:\n${shown}`);
    };
    const run = async () => check((await runProgram('bash', ['-c', `exec 2>&1; ${command}`], { cwd, env })).stdout);
    if (command.startsWith('cd ')) cwd = join(cwd, command.slice(3));
    else if (KEEPS_RUNNING.test(command)) {
      running = await start('bash', ['-c', `exec ${command}`], { cwd, env });
      await eventually(() => check(running.output), command);
    } else await (MAY_REPEAT.test(command) ? eventually(run, command) : run());
  }
  await running?.stop('SIGTERM');
  return cwd;
}
