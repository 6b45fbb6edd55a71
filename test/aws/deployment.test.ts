import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { agentNamespace } from '../lab/agent';
import { auditedControlPlane } from '../lab/audit';
import { packageService, provision, startMoto, TEMPLATE } from '../lab/aws';
import { startBrowser } from '../lab/browser';
import { certificate } from '../lab/certificates';
import { doMainJobs, stageMainJobs } from '../lab/console-jobs';
import { startControlPlane } from '../lab/control-plane';
import { startFaultProxy } from '../lab/fault-proxy';
import { apiAt, cli, policyFile, startAgent, startFleetmend, startForwarder } from '../lab/fleetmend';
import { startGitHub } from '../lab/forges/github';
import { functionsOf, isAllowed, startLambdas } from '../lab/lambda';
import { startLogNode } from '../lab/log-node';
import { browser, logIn, startProvider } from '../lab/oidc';
import { callHomeController, certificateRotator, eventRecorder, minioOperator, natsOperator } from '../lab/operators';
import { cleanUp, eventually, freePort, ROOT, runProgram, scratchFolder, sleep } from '../lab/processes';
import { ROUTING_KEY, samplesIn, startPagerDuty } from '../lab/sinks';
import { BOT_TOKEN, pressOf, SIGNING_SECRET, signed, startSlack } from '../lab/slack';
import { denial, rule, stageOn, TLS, tlsData } from '../lab/stage';
import { tool } from '../lab/tools';

let pager, provider, template, moto, resolve, lambdas, plane, secondPlane, slack, github, api, clusterToken;
let losesRings = false;
const calls = [];

const resources = (type) =>
  Object.values(template.Resources)
    .filter(({ Type }) => Type === type)
    .map(({ Properties }) => Properties);
const sweep = () => lambdas.functions.SweepLambdaFunction.invoke({ source: 'aws.events' });
/** Waits while the schedule fires, here whenever the queues are empty. */
async function sweeping(waiting) {
  let isDone = false;
  const result = waiting.finally(() => {
    isDone = true;
  });
  result.catch(() => {});
  while (!isDone) await sleep(500).then(() => lambdas.isIdle() && sweep());
  return result;
}
async function reportMistyped(name) {
  const finding = {
    series: name,
    total: 1,
    fact: { kind: 'secret-type-mismatch', name, namespace: 'default', wantedType: TLS },
    origin: { source: 'events', namespace: 'default' },
  };
  return api.call(
    'POST',
    '/v1/findings',
    { version: 1, findings: [finding], clusterUid: await stageOn(plane).clusterUid() },
    clusterToken,
  );
}

beforeAll(async () => {
  [template, moto, plane, secondPlane, slack, github] = await Promise.all([
    packageService(),
    startMoto(),
    auditedControlPlane(),
    startControlPlane(),
    startSlack(),
    startGitHub(),
  ]);
  resolve = await provision(moto, template);
  moto.inspect = (call) => {
    if (call.caller === 'lab') return undefined;
    // A call that its role does not allow goes through, and one test names them all. A refusal would only make others time out.
    calls.push({ ...call, isAllowed: isAllowed(template, resolve, call) });
    const isLost = losesRings && call.action === 'events:PutEvents';
    return isLost
      ? { status: 200, body: JSON.stringify({ Entries: call.input.Entries.map(() => ({ EventId: 'lost' })) }) }
      : undefined;
  };
  const secrets = (action, secret, more) =>
    moto.call('secretsmanager', `secretsmanager.${action}`, { SecretId: resolve({ Ref: secret }), ...more });
  await secrets('PutSecretValue', 'SlackSecret', {
    SecretString: JSON.stringify({ botToken: BOT_TOKEN, signingSecret: SIGNING_SECRET }),
  });
  await secrets('PutSecretValue', 'GitSecret', { SecretString: JSON.stringify({ FLEETMEND_GIT_TOKEN: github.token }) });
  pager = await startPagerDuty();
  await secrets('PutSecretValue', 'SinkSecret', {
    SecretString: JSON.stringify({ FLEETMEND_SINK_PAGER: ROUTING_KEY }),
  });
  lambdas = await startLambdas(moto, template, resolve, { SLACK_API_URL: slack.url });
  provider = await startProvider(lambdas.url, { root: { groups: ['sre'] }, dev: { groups: ['shop-devs'] } });
  await secrets('PutSecretValue', 'OidcSecret', { SecretString: JSON.stringify(provider.env) });
  api = apiAt(lambdas.url, (await secrets('GetSecretValue', 'AdminTokenSecret')).SecretString);
  await api.call('PUT', '/v1/policy', { graceSeconds: 0, slack: { channel: 'C0MAIN', approvers: ['U0ONCALL'] } });
  ({ clusterToken } = await api.register(plane));
}, 240_000);
afterAll(cleanUp);

describe('the template', () => {
  test('is clean under cfn-lint', async () => {
    // W3005 is a needless DependsOn, which osls itself writes.
    const args = ['-c', 'from cfnlint.runner import main; main()', '--ignore-checks', 'W3005', '--template', TEMPLATE];
    expect(await runProgram(tool('python'), args)).toMatchObject({ code: 0, stdout: '' });
  });

  test('has nine functions on Node 24 and arm64, each with its own bundle and role', () => {
    const functions = functionsOf(template);
    expect(functions.map(({ Runtime, Architectures }) => `${Runtime} ${Architectures}`)).toEqual(
      Array(9).fill('nodejs24.x arm64'),
    );
    for (const part of ['Role', 'Code'])
      expect(new Set(functions.map((each) => JSON.stringify(each[part]))).size).toBe(9);
    const roles = JSON.stringify(resources('AWS::IAM::Role')).split('"Action":"ec2:DescribeSubnets","Resource":"*"');
    expect(roles).toHaveLength(3);
    expect(roles.join()).not.toMatch(/:\*"|"\*"|Scan/);
  });

  test("keeps to SQS's and API Gateway's limits", () => {
    for (const { EventSourceArn, FunctionName, FunctionResponseTypes, ScalingConfig } of resources(
      'AWS::Lambda::EventSourceMapping',
    )) {
      const [queue, worker] = [EventSourceArn, FunctionName].map(
        (reference) => template.Resources[reference['Fn::GetAtt'][0]].Properties,
      );
      expect(queue.VisibilityTimeout).toBeGreaterThanOrEqual(6 * worker.Timeout);
      expect(queue.RedrivePolicy.maxReceiveCount).toBeGreaterThanOrEqual(5);
      expect([FunctionResponseTypes, ScalingConfig.MaximumConcurrency > 1]).toEqual([
        ['ReportBatchItemFailures'],
        true,
      ]);
    }
    for (const name of ['Ingest', 'Agent', 'Api', 'Slack'])
      expect(template.Resources[`${name}LambdaFunction`].Properties.Timeout).toBeLessThan(30);
    expect(resources('AWS::ApiGatewayV2::Stage')).toMatchObject([
      {
        AccessLogSettings: { Format: expect.stringContaining('$context.path') },
        DefaultRouteSettings: { ThrottlingRateLimit: 500 },
      },
    ]);
  });

  test("raises no alarm on a queue's age for a message that is hidden after one failure", () => {
    const alarms = resources('AWS::CloudWatch::Alarm').filter(
      ({ MetricName }) => MetricName === 'ApproximateAgeOfOldestMessage',
    );
    expect(alarms).toHaveLength(2);
    for (const { Threshold, Dimensions } of alarms) {
      const queue = template.Resources[Dimensions[0].Value['Fn::GetAtt'][0]].Properties;
      expect(Threshold).toBeGreaterThan(queue.VisibilityTimeout);
    }
  });

  test('lets its workers wake themselves, and calls Slack and sinks from outside any VPC', () => {
    const named = (has) =>
      functionsOf(template)
        .filter(has)
        .map(({ id }) => id.replace('LambdaFunction', ''))
        .sort();
    expect(named(({ RecursiveLoop }) => RecursiveLoop === 'Allow')).toEqual(['Notify', 'Remediate']);
    expect(named(({ VpcConfig }) => VpcConfig)).toEqual(['Api', 'Remediate']);
    expect(named(({ Environment }) => Environment.Variables.SLACK_SECRET)).toEqual(['Notify', 'Slack', 'Tryout']);
  });

  test('is not made for subnets without security groups', async () => {
    const args = ['run', '--silent', 'package', '--', '--param', 'subnetIds=subnet-1'];
    expect(await runProgram('npm', args, { cwd: ROOT })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('securityGroupIds'),
    });
  });

  test('lets each rule write to its queue and to its dead-letter queue', () => {
    for (const rule of ['RemediateRule', 'NotifyRule']) {
      const [{ Arn, DeadLetterConfig }] = template.Resources[rule].Properties.Targets;
      for (const queue of [Arn, DeadLetterConfig.Arn]) {
        const statement = resources('AWS::SQS::QueuePolicy')
          .map(({ PolicyDocument }) => PolicyDocument.Statement[0])
          .find(({ Resource }) => resolve(Resource) === resolve(queue));
        expect(JSON.stringify(statement.Condition)).toContain(rule);
      }
    }
  });

  test('keeps the table and the key, expires logs, and alarms without Slack', () => {
    expect([template.Resources.Table.DeletionPolicy, template.Resources.Key.DeletionPolicy]).toEqual([
      'RetainExceptOnCreate',
      'RetainExceptOnCreate',
    ]);
    expect(template.Resources.Table.Properties.PointInTimeRecoverySpecification.PointInTimeRecoveryEnabled).toBe(true);
    expect(resources('AWS::Logs::LogGroup').map(({ RetentionInDays }) => RetentionInDays)).toEqual(Array(10).fill(30));
    expect(resources('AWS::CloudWatch::Alarm').map(({ AlarmActions }) => AlarmActions)).toEqual(
      Array(10).fill([{ Ref: 'AlarmTopic' }]),
    );
    expect(JSON.parse(resources('AWS::CloudWatch::Dashboard')[0].DashboardBody['Fn::Sub']).widgets).toHaveLength(6);
  });
});

describe('the packaged functions', () => {
  test('take the daily calls that keep them active in a VPC, and refuse an unsigned press with no 5xx', async () => {
    const daily = resources('AWS::Events::Rule').filter(
      ({ ScheduleExpression }) => ScheduleExpression === 'rate(1 day)',
    );
    const answers = daily.map(({ Targets: [{ Arn, Input }] }) =>
      lambdas.functions[Arn['Fn::GetAtt'][0]].invoke(JSON.parse(Input)),
    );
    expect(await Promise.all(answers)).toMatchObject([{ batchItemFailures: [] }, { statusCode: 200 }]);
    expect((await fetch(`${lambdas.url}/v1/slack/interactions`, { method: 'POST' })).status).toBe(401);
  });

  test('make good a lost wake-up by the sweep', async () => {
    await stageOn(plane).secret('default', 'unrung', await tlsData());
    losesRings = true;
    await reportMistyped('unrung');
    losesRings = false;
    await api.incident({ name: 'unrung' }, 'open');
    expect((await sweep()).rung).toBeGreaterThan(0);
    await api.incident({ name: 'unrung' }, 'repaired');
  });

  test('let a poison message fail alone, until it is a dead letter', async () => {
    await stageOn(plane).secret('default', 'beside', await tlsData());
    lambdas.isPolling = false;
    await eventually(() => lambdas.polls === 0);
    await lambdas.sqs('SendMessage', { QueueUrl: resolve({ Ref: 'RemediateQueue' }), MessageBody: 'poison' });
    await reportMistyped('beside');
    lambdas.isPolling = true;
    await api.incident({ name: 'beside' }, 'repaired');
    const { Messages } = await eventually(async () => {
      const received = await lambdas.sqs('ReceiveMessage', {
        QueueUrl: resolve({ Ref: 'DeadLetterQueue' }),
        MaxNumberOfMessages: 10,
      });
      return received.Messages?.length && received;
    });
    expect(Messages.map(({ Body }) => Body)).toEqual(['poison']);
    const { size, failed } = lambdas.batches.find((batch) => batch.failed.length > 0);
    expect([size > 1, failed]).toEqual([true, ['poison']]);
  });

  test("repair the five cases from a real forwarder's findings, and publish each change of state", async () => {
    const { QueueUrl } = await lambdas.sqs('CreateQueue', { QueueName: 'mine' });
    const rule = { EventBusName: resolve({ Ref: 'Bus' }) };
    await moto.call('events', 'AWSEvents.PutRule', {
      ...rule,
      Name: 'mine',
      EventPattern: '{"source":["fleetmend"],"detail":{"to":["repaired"],"repair":["rbac"]}}',
    });
    await moto.call('events', 'AWSEvents.PutTargets', {
      ...rule,
      Rule: 'mine',
      Targets: [{ Id: 'a', Arn: 'arn:aws:sqs:us-east-1:123456789012:mine' }],
    });
    const node = await startLogNode(plane);
    await startForwarder(plane.kubeconfig, lambdas.url, clusterToken);
    const operators = [];
    for (const breaks of [eventRecorder, certificateRotator, callHomeController, minioOperator])
      operators.push(await breaks(plane, node));
    operators.push(await natsOperator(plane, node, 100));

    const message = await sweeping(
      eventually(() => slack.messages.find(({ text }) => /has no working token.*Needs approval/.test(text))),
    );
    expect(
      (
        await fetch(`${lambdas.url}/v1/slack/interactions`, {
          method: 'POST',
          ...signed(pressOf(message, 'approve', 'U0ONCALL')),
        })
      ).status,
    ).toBe(200);
    expect(JSON.stringify(message.blocks)).toContain('https://fleetmend.example/faults/');
    await api.approve(await api.incident({ name: 'operator-tls' }, 'awaiting-approval'));
    await sweeping(eventually(() => operators.every(({ succeeding }) => succeeding)));
    for (const operator of operators) await operator.stop();

    const { id, plan } = await api.incident({ repair: 'rbac' }, 'repaired');
    const { Body } = await eventually(async () => (await lambdas.sqs('ReceiveMessage', { QueueUrl })).Messages?.[0]);
    expect(JSON.parse(Body)).toMatchObject({
      'detail-type': 'Incident State Changed',
      detail: { version: 1, incident: id, from: 'repairing', planHash: plan.hash },
    });
    await api.undo({ id, plan });
    await fetch(`${lambdas.url}/v1/slack/interactions`, {
      method: 'POST',
      ...signed(pressOf(message, 'pause', 'U0ONCALL')),
    });
    expect((await api.call('GET', '/v1/clusters/lab')).paused).toBe(true);
  });

  test('reach an EKS cluster with a presigned token of the assumed role', async () => {
    const tokens = [];
    const proxy = await startFaultProxy(plane);
    proxy.intercept = ({ authorization }) => tokens.push(authorization) && { stream: { status: { allowed: true } } };
    const eks = {
      clusterName: 'prod',
      region: 'eu-west-1',
      roleArn: 'arn:aws:iam::210987654321:role/fleetmend-repairer',
      externalId: 'lab-id',
    };
    await api.register(proxy, { credentials: { eks } }, 'eks');
    const [, encoded] = /^Bearer k8s-aws-v1\.([\w-]+)$/.exec(tokens[0]);
    const { origin, searchParams } = new URL(Buffer.from(encoded, 'base64url').toString());
    expect(origin).toBe('https://sts.eu-west-1.amazonaws.com');
    expect(Object.fromEntries(searchParams)).toMatchObject({
      Action: 'GetCallerIdentity',
      'X-Amz-SignedHeaders': 'host;x-k8s-aws-id',
      'X-Amz-Credential': expect.stringMatching(/^ASIA.*\/eu-west-1\/sts\//),
      'X-Amz-Security-Token': expect.any(String),
    });
    expect(calls.find(({ action }) => action === 'sts:AssumeRole')).toMatchObject({
      region: 'us-east-1',
      input: { RoleArn: eks.roleArn, ExternalId: 'lab-id' },
    });
    await api.register(proxy, { credentials: { eks: { ...eks, region: 'eusc-de-east-1' } } }, 'eks');
    const signedUrls = tokens.map((token) => Buffer.from(token.split('.')[1], 'base64url').toString());
    expect(signedUrls.join()).toContain('https://sts.eusc-de-east-1.amazonaws.eu/');
  });

  test("take a real API server's denial from an EKS log subscription, once, and refuse a bad batch", async () => {
    await stageOn(plane).account(await stageOn(plane).namespace('hushed'), 'app');
    await expect(plane.as(await plane.admin.token('hushed', 'app')).list('ConfigMap', 'hushed')).rejects.toThrow();
    const message = await eventually(() =>
      plane.auditLines().find((line) => line.includes('serviceaccount:hushed:app')),
    );
    const { invoke } = lambdas.functions.AuditLambdaFunction;
    const zipped = (text) => invoke({ awslogs: { data: gzipSync(text).toString('base64') } });
    const deliver = (changes) =>
      zipped(
        JSON.stringify({
          messageType: 'DATA_MESSAGE',
          logGroup: '/aws/eks/lab/cluster',
          logEvents: [{ id: '1', message }],
          ...changes,
        }),
      );
    const renamed = { logGroup: '/aws/eks/Lab_1/cluster' };
    expect(await deliver({ messageType: 'CONTROL_MESSAGE', logGroup: '' })).toEqual({ accepted: 0 });
    expect(await deliver()).toEqual({ accepted: 1 });
    expect(await deliver({ ...renamed, subscriptionFilters: ['fleetmend.lab'] })).toEqual({ accepted: 1 });
    expect(await sweeping(api.incident({ namespace: 'hushed' }, 'awaiting-approval'))).toMatchObject({ count: 1 });

    expect((await deliver(renamed)).functionError).toContain('No cluster is registered as Lab_1');
    expect((await zipped('{"password": hunter2')).functionError).toMatch(/^(?!.*hunter2).*is not a batch/s);
    expect((await zipped(' '.repeat(17 * 2 ** 20))).functionError).toContain('larger than the limit of 16 MiB');
  });

  test('enrol an agent, and repair, undo, check and remove through it', async () => {
    const plane = secondPlane;
    const [stage, namespace] = [stageOn(plane), await agentNamespace(plane)];
    const { token } = await api.call('POST', '/v1/tokens', { name: 'edge', scopes: ['enrol'] });
    const env = { FLEETMEND_ENROLMENT_TOKEN: token, FLEETMEND_CLUSTER_NAME: 'edge' };
    const start = () => startAgent(plane.kubeconfig, lambdas.url, { namespace, env, limits: { mode: 'enforce' } });
    await (await start()).process.stop();
    await api.call('POST', '/v1/resume', {});
    await api.call('PATCH', '/v1/clusters/edge', { mode: 'enforce' });
    await stage.account(await stage.namespace('remote'), 'app');
    const fact = {
      kind: 'rbac-denied',
      serviceAccount: 'remote/app',
      verb: 'list',
      apiGroup: '',
      resource: 'pods',
      namespace: 'remote',
    };
    const findings = [{ series: 'a', total: 1, fact, origin: { source: 'events', namespace: 'remote' } }];
    const { clusterToken } = await api.call('POST', '/v1/clusters/edge/rotate', {});
    await api.call('POST', '/v1/findings', { version: 1, findings }, clusterToken);
    // A running agent would wait 55 seconds for its next poll.
    await eventually(
      async () =>
        (await api.incidents('cluster=edge'))[0]?.busy && calls.some(({ input }) => input.Item?.pk.S === 'agent-tasks'),
    );
    await sleep(500);
    const agent = await start();
    const repaired = await api.approve(await api.incident({ cluster: 'edge' }, 'awaiting-approval'));
    expect(await plane.admin.list('RoleBinding', 'remote')).toHaveLength(1);
    await api.undo(repaired);
    expect((await api.call('GET', '/v1/clusters/edge/check')).items[0]).toMatchObject({ name: 'agent', status: 'ok' });
    await api.call('POST', '/v1/clusters/edge/rotate', { agent: true });
    expect((await api.call('DELETE', '/v1/clusters/edge')).problems).toEqual([]);
    await agent.process.stop();
  });

  test('open a pull request from a button in Slack, and retire the patch', async () => {
    const [stage, repo] = [stageOn(plane), await github.repository({})];
    const git = [{ provider: 'github', url: github.url, repository: repo.name, path: 'fixes' }];
    await api.call('PUT', '/v1/policy', { git, slack: { channel: 'C0MAIN', approvers: ['U0ONCALL'] } });
    await api.cli('resume');
    const namespace = await stage.namespace('gitops');
    await stage.account(namespace, 'app');
    await stage.warn(namespace, denial('gitops/app', 'get', 'pods', { namespace }));
    const { id } = await api.approve(await sweeping(api.incident({ namespace }, 'awaiting-approval')));
    const shown = (words) =>
      sweeping(
        eventually(() =>
          slack.messages.find((each) => each.text.includes('gitops/app') && JSON.stringify(each).includes(words)),
        ),
      );
    const press = signed(pressOf(await shown('Undo'), 'pull-request', 'U0ONCALL'));
    expect((await fetch(`${lambdas.url}/v1/slack/interactions`, { method: 'POST', ...press })).status).toBe(200);
    await shown(`${repo.name}/pull/1`);
    await api.call('POST', `/v1/incidents/${id}/recheck`, {});
    expect((await api.cli('patch', 'list', '--cluster', 'lab')).stdout).toMatch(new RegExp(`${id}.* open http`));
    await stage.grant('gitops/app', namespace, [rule('', 'pods', 'get list watch')]);
    expect((await sweeping(api.cli('patch', 'retire', id))).stdout).toContain('is resolved');
  });

  test("sign people in, and carry a team's approval through its wave", async () => {
    const teams = [
      {
        name: 'till',
        namespaces: ['till'],
        groups: ['shop-devs'],
        scope: 'approve',
        slack: { channel: 'C0RBAC', approvers: ['U0SHOP'] },
      },
    ];
    const before = await api.call('GET', '/v1/policy');
    const more = {
      teams,
      access: [{ groups: ['sre'], scope: 'admin' }],
      rollout: { waves: [{ cluster: 'none' }] },
      scan: { intervalSeconds: 0 },
    };
    expect((await api.cli('policy', 'apply', policyFile({ ...before, ...more }))).code).toBe(0);
    const [folder, root] = [scratchFolder(), browser('root')];
    const [login, landed] = await Promise.all([
      logIn(lambdas.url, 'dev', folder),
      root.visit(`${lambdas.url}/v1/auth/login?next=/v1/me`),
    ]);
    expect([login.code, JSON.parse(landed.text).name]).toEqual([0, 'user:root@example.com']);
    const asDev = (...args) => cli([...args, '--data-dir', folder]);

    await stageOn(plane).account(await stageOn(plane).namespace('till'), 'app');
    await stageOn(plane).warn('till', denial('till/app', 'list', 'pods', { namespace: 'till' }));
    const { id, fingerprint } = await sweeping(api.incident({ namespace: 'till' }, 'awaiting-approval'));
    expect(JSON.parse((await asDev('incident', 'list', '--json')).stdout).items.map((each) => each.id)).toEqual([id]);
    const message = await sweeping(
      eventually(() => slack.messages.find(({ channel, text }) => channel === 'C0RBAC' && text.includes('till/app'))),
    );
    const pressed = await fetch(`${lambdas.url}/v1/slack/interactions`, {
      method: 'POST',
      ...signed(pressOf(message, 'approve', 'U0SHOP')),
    });
    // Slack allows three seconds, which a busy machine may miss. The repair shows that the press counted.
    expect((await pressed.json()).text).toMatch(/is recorded|slow to answer/);
    await sweeping(api.incident({ id }, 'repaired'));
    expect(await sweeping(asDev('incident', 'undo', fingerprint))).toMatchObject({ code: 0 });
    await sweeping(eventually(async () => (await asDev('audit')).stdout.includes('user:dev@example.com')));
    for (const command of ['rollout list', 'incident list --group', 'logout'])
      expect(await asDev(...command.split(' '))).toMatchObject({ code: 0, stderr: '' });

    const restore = (origin) =>
      root.fetch(`${lambdas.url}/v1/policy`, {
        method: 'PUT',
        body: JSON.stringify({ ...before, access: more.access }),
        headers: { origin },
      });
    expect([(await restore(provider.issuer)).status, (await restore(lambdas.url)).status]).toEqual([403, 200]);
    expect((await api.cli('policy', 'history')).stdout).toContain('user:root@example.com');
    expect((await api.cli('logout', '--person', 'root@example.com')).code).toBe(0);
  });

  test('serve the console, in which a person does its main jobs', async () => {
    const jobs = { api, plane, clusterToken, url: lambdas.url, namespace: 'on-aws', browser: await startBrowser() };
    await sweeping(stageMainJobs(jobs));
    const page = await doMainJobs(jobs);
    await page.getByRole('link', { name: 'Overview' }).click();
    await page.getByRole('img', { name: /Repairs [1-9]/ }).waitFor();
    expect(page.complaints).toEqual([]);
    await jobs.browser.close();
    expect((await fetch(lambdas.url)).headers.get('content-security-policy')).toContain("frame-ancestors 'none'");
  });

  test('serve the rest of the API, and page for silence', async () => {
    const sink = { name: 'pager', type: 'pagerduty', url: pager.url, match: { cluster: 'other' } };
    await api.call('PUT', '/v1/policy', { ...(await api.call('GET', '/v1/policy')), sinks: [sink] });
    const other = await api.register(secondPlane, {}, 'other');
    await api.call(
      'POST',
      '/v1/findings',
      { version: 1, findings: [{}], heartbeat: { intervalSeconds: 1, sources: [], dropped: 1 } },
      other.clusterToken,
    );
    await sweeping(api.incident({ repair: 'silent-cluster', cluster: 'other' }, 'needs-human'));
    await sweeping(eventually(() => pager.taken.some(({ payload }) => payload?.class === 'silent-cluster')));
    const { token } = await api.call('POST', '/v1/tokens', { name: 'prometheus', scopes: ['read'] });
    const scrape = await fetch(`${lambdas.url}/metrics`, { headers: { authorization: `Bearer ${token}` } });
    expect(samplesIn(await scrape.text())).toMatchObject({ 'clusters{health="silent"}': 1 });
    await sweeping(eventually(async () => (await api.call('GET', '/v1/credentials/summary')).total > 0));
    const commands = [
      'credentials --fleet --unused',
      'cluster scan lab',
      'cluster scan --all',
      'sink test pager',
      'sink list',
      'token create ci --scope read',
      'token list',
      'token revoke ci',
      'resume',
      'audit',
      'slack test --channel C0PROD',
      'cluster list',
      'cluster check lab',
      'cluster rotate other',
      'cluster remove other',
    ];
    for (const command of commands)
      expect([command, await api.cli(...command.split(' '))]).toMatchObject([command, { code: 0, stderr: '' }]);
  });

  test('made only calls that their roles allow, never scanned, and logged JSON', () => {
    const refused = calls
      .filter((call) => !call.isAllowed)
      .map(({ caller, action, input }) => `${caller} ${action} ${JSON.stringify(input).slice(0, 200)}`);
    expect([...new Set(refused)]).toEqual([]);
    expect(new Set(calls.map(({ caller }) => caller)).size).toBe(9);
    expect(calls.map(({ action }) => action)).not.toContain('dynamodb:Scan');
    const forged = {
      action: 'dynamodb:PutItem',
      input: { TableName: resolve({ Ref: 'Table' }), Item: { pk: { S: 'policy' } } },
    };
    expect(
      functionsOf(template)
        .filter(({ id }) => isAllowed(template, resolve, { ...forged, caller: id }))
        .map(({ id }) => id),
    ).toEqual(['ApiLambdaFunction']);
    const logged = lambdas.functions.RemediateLambdaFunction.runtime.output
      .trim()
      .split('\n')
      .slice(1)
      .map((line) => JSON.parse(line));
    expect(logged).toContainEqual(expect.objectContaining({ Repaired: 1, _aws: expect.anything() }));
    expect(logged).toContainEqual(
      expect.objectContaining({ incident: expect.stringMatching(/^\w{12}-\w{8}$/), state: 'repaired' }),
    );
  });
});

// This has nothing to do with AWS. It is here to share a control plane.
test('a person does the same main jobs in the console of "fleetmend serve", over HTTPS', async () => {
  const site = { host: 'fleetmend.test', ...(await certificate({ host: 'fleetmend.test' })) };
  const [port, folder] = [await freePort(), scratchFolder()];
  const url = `https://${site.host}:${port}`;
  const [overHttp, browser, { env }] = await Promise.all([
    startFleetmend(['serve']),
    startBrowser(site),
    startProvider(url, { root: { groups: ['sre'] } }),
  ]);
  const jobs = { browser, url, plane: secondPlane, namespace: 'over-https' };
  // Only the browser trusts the certificate, so the faults are staged before HTTPS is switched on.
  await stageMainJobs({ ...jobs, api: overHttp, clusterToken: (await overHttp.register(secondPlane)).clusterToken });
  await overHttp.process.stop();
  for (const part of ['cert', 'key']) writeFileSync(join(folder, part), site[part]);
  const tls = ['--tls-cert', join(folder, 'cert'), '--tls-key', join(folder, 'key')];
  await startFleetmend(['serve', '--port', String(port), ...tls], { env, dataDir: overHttp.dataDir, isReady: false });

  const page = await doMainJobs(jobs);
  expect([page.complaints, await page.context().cookies(url)]).toMatchObject([
    [],
    [{ name: '__Host-fleetmend_session', secure: true, httpOnly: true, sameSite: 'Lax' }],
  ]);
  await page.getByRole('button', { name: 'Sign out' }).click();
  await page.getByLabel('API token').waitFor();
  expect(await page.context().cookies(url)).toEqual([]);
});
