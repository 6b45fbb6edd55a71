# Use "npm run package" or "npm run deploy": they bundle the functions first. docs/reference/backend.md lists the parameters.
service: fleetmend

custom:
  name: ${self:service}-${sls:stage}
  publicUrl: !If [HasPublicUrl, !Ref PublicUrl, !GetAtt HttpApi.ApiEndpoint]
  inVpc:
    Properties:
      VpcConfig: !If
        - InVpc
        - SubnetIds: !Ref SubnetIds
          SecurityGroupIds: !Ref SecurityGroupIds
        - !Ref AWS::NoValue

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  stage: prod
  region: ${env:AWS_REGION, 'us-east-1'}
  memorySize: 512
  versionFunctions: false
  logRetentionInDays: 30
  logs:
    httpApi:
      # With no query, which may hold a sign-in code.
      format: >-
        {"requestId":"$context.requestId","ip":"$context.identity.sourceIp","requestTime":"$context.requestTime",
        "httpMethod":"$context.httpMethod","path":"$context.path","routeKey":"$context.routeKey","status":"$context.status",
        "protocol":"$context.protocol","responseLength":"$context.responseLength","latency":"$context.responseLatency"}
  environment:
    TABLE: !Ref Table
    BUS: ${self:custom.name}
    METRICS: ${self:custom.name}

package:
  individually: true
  excludeDevDependencies: false
  patterns: ["!**"]

functions:
  ingest:
    handler: build/ingest/index.handler
    package: { patterns: [build/ingest/**] }
    role: IngestRole
    memorySize: 256
    timeout: 28
    events:
      - httpApi: POST /v1/findings

  agent:
    handler: build/agent/index.handler
    package: { patterns: [build/agent/**] }
    role: AgentRole
    memorySize: 256
    timeout: 28
    events:
      - httpApi: POST /v1/agent

  # Called by the log subscriptions that docs/reference/clusters.md sets up.
  audit:
    handler: build/audit/index.handler
    package: { patterns: [build/audit/**] }
    role: AuditRole
    memorySize: 256
    timeout: 60

  remediate:
    handler: build/remediate/index.handler
    package: { patterns: [build/remediate/**] }
    role: RemediateRole
    # A replacement is eight writes, and an admission webhook may hold each for 30 seconds.
    timeout: 300
    # Long work goes on by waking itself, for more than the 16 rounds at which Lambda suspects a loop.
    recursiveLoop: Allow
    environment:
      KEY: !GetAtt Key.Arn
      FLEETMEND_PUBLIC_URL: ${self:custom.publicUrl}
    events:
      - sqs:
          arn: !GetAtt RemediateQueue.Arn
          batchSize: 10
          maximumConcurrency: 20
          functionResponseType: ReportBatchItemFailures
      - sqs:
          arn: !GetAtt RecheckQueue.Arn
          batchSize: 10
          maximumConcurrency: 10
          functionResponseType: ReportBatchItemFailures
      # In a VPC, a function that is idle for two weeks becomes inactive, and fails its next calls.
      - schedule: { rate: rate(1 day), input: { Records: [] } }

  notify:
    handler: build/notify/index.handler
    package: { patterns: [build/notify/**] }
    role: NotifyRole
    timeout: 30
    recursiveLoop: Allow
    environment:
      SLACK_SECRET: !Ref SlackSecret
      GIT_SECRET: !Ref GitSecret
      SINK_SECRET: !Ref SinkSecret
      FLEETMEND_PUBLIC_URL: ${self:custom.publicUrl}
    events:
      - sqs:
          arn: !GetAtt NotifyQueue.Arn
          batchSize: 10
          maximumConcurrency: 5
          functionResponseType: ReportBatchItemFailures

  api:
    handler: build/api/index.handler
    package: { patterns: [build/api/**] }
    role: ApiRole
    timeout: 28
    environment:
      KEY: !GetAtt Key.Arn
      ADMIN_TOKEN_SECRET: !Ref AdminTokenSecret
      OIDC_SECRET: !Ref OidcSecret
      FLEETMEND_PUBLIC_URL: ${self:custom.publicUrl}
    events:
      - httpApi: "*"
      # Keeps it active, as for remediate.
      - schedule:
          rate: rate(1 day)
          input: { rawPath: /healthz, headers: {}, requestContext: { http: { method: GET, sourceIp: schedule } } }

  # The API's two routes that call Slack or a sink. They need no NAT gateway here, and "api" needs none of those credentials.
  tryout:
    handler: build/tryout/index.handler
    package: { patterns: [build/tryout/**] }
    role: TryoutRole
    timeout: 28
    environment:
      ADMIN_TOKEN_SECRET: !Ref AdminTokenSecret
      OIDC_SECRET: !Ref OidcSecret
      SINK_SECRET: !Ref SinkSecret
      SLACK_SECRET: !Ref SlackSecret
      FLEETMEND_PUBLIC_URL: ${self:custom.publicUrl}
    events:
      - httpApi: POST /v1/slack/test
      - httpApi: POST /v1/sinks/{name}/test

  slack:
    handler: build/slack/index.handler
    package: { patterns: [build/slack/**] }
    role: SlackRole
    # More memory is more CPU, and a cold start must fit in Slack's three seconds.
    memorySize: 1024
    timeout: 10
    environment:
      SLACK_SECRET: !Ref SlackSecret
    events:
      - httpApi: POST /v1/slack/interactions

  sweep:
    handler: build/sweep/index.handler
    package: { patterns: [build/sweep/**] }
    role: SweepRole
    memorySize: 256
    timeout: 55
    events:
      - schedule: rate(1 minute)

resources:
  - ${file(infra/aws/storage.yml)}
  - ${file(infra/aws/messaging.yml)}
  - ${file(infra/aws/roles.yml)}
  - ${file(infra/aws/monitoring.yml)}
  - Parameters:
      SubnetIds: { Type: CommaDelimitedList, Default: "${param:subnetIds, ''}" }
      SecurityGroupIds: { Type: CommaDelimitedList, Default: "${param:securityGroupIds, ''}" }
      PublicUrl:
        Type: String
        Default: "${param:publicUrl, ''}"
        AllowedPattern: ^(https://[A-Za-z0-9.-]+)?$
        ConstraintDescription: must be https:// and a host name, with no path
    Conditions:
      HasPublicUrl: !Not [!Equals [!Ref PublicUrl, ""]]
      InVpc: !Not [!Equals [!Join ["", !Ref SubnetIds], ""]]
    extensions:
      # Only these two call clusters.
      RemediateLambdaFunction: ${self:custom.inVpc}
      ApiLambdaFunction: ${self:custom.inVpc}
      HttpApiStage:
        Properties:
          DefaultRouteSettings:
            ThrottlingRateLimit: 500
            ThrottlingBurstLimit: 1000
    Outputs:
      AdminTokenSecretArn: { Value: !Ref AdminTokenSecret }
      SlackSecretArn: { Value: !Ref SlackSecret }
      GitSecretArn: { Value: !Ref GitSecret }
      OidcSecretArn: { Value: !Ref OidcSecret }
      SinkSecretArn: { Value: !Ref SinkSecret }
      AlarmTopicArn: { Value: !Ref AlarmTopic }
      TableName: { Value: !Ref Table }
      KeyArn: { Value: !GetAtt Key.Arn }
      RemediateRoleArn: { Value: !GetAtt RemediateRole.Arn }
      AuditFunctionArn: { Value: !GetAtt AuditLambdaFunction.Arn }
      ApiRoleArn: { Value: !GetAtt ApiRole.Arn }
