import { ROOT, runProgram } from '../lab/processes';
import { tool } from '../lab/tools';

test('the release workflow and its scripts are clean under actionlint', async () => {
  const args = ['-shellcheck', tool('shellcheck'), '.github/workflows/release.yml'];
  expect(await runProgram(tool('actionlint'), args, { cwd: ROOT })).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
