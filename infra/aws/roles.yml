# The table's partition key is the collection, so LeadingKeys keeps each function to the records that it needs.
Resources:
  IngestRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: &forLambda
        Version: "2012-10-17"
        Statement:
          - { Effect: Allow, Principal: { Service: lambda.amazonaws.com }, Action: sts:AssumeRole }
      Policies:
        - PolicyName: ingest
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt IngestLogGroup.Arn
              - &wake
                Effect: Allow
                Action: events:PutEvents
                Resource: !GetAtt Bus.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [forwarder-tokens, clusters, agents, policy]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incidents, alerts, health, allowances, scans]
              # Written in one transaction with an incident or an alert.
              - &writeListing
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:UpdateItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incident-index, incident-counts]

  AgentRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: agent
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AgentLogGroup.Arn
              - *wake
              - *writeListing
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [policy, pauses, rejection-index, api-tokens, sign-outs, removed-clusters]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [agents, agent-tasks, clusters, cluster-names, health, incidents, rechecks, scans]
              - Effect: Allow
                Action: [dynamodb:Query, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [agent-tasks]

  AuditRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: audit
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt AuditLogGroup.Arn
              - *wake
              - *writeListing
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [clusters]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incidents, alerts, allowances]

  # Only the control planes of this account and region can speak for a cluster.
  AuditPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !GetAtt AuditLambdaFunction.Arn
      Action: lambda:InvokeFunction
      Principal: logs.amazonaws.com
      SourceAccount: !Ref AWS::AccountId
      SourceArn: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/eks/*"

  RemediateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      ManagedPolicyArns: &vpcAccess
        Fn::If:
          - InVpc
          - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaENIManagementAccess"]
          - !Ref AWS::NoValue
      Policies:
        - PolicyName: remediate
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt RemediateLogGroup.Arn
              - *wake
              - *writeListing
              - &readListing
                Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incidents, alerts, incident-index, incident-counts, backfills]
              - &readClusters
                Effect: Allow
                Action: [dynamodb:BatchGetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [clusters]
              - Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [clusters, rollouts, health, pauses]
              # For the backfill.
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [audit, audit-index, backfills, health, cluster-names]
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [policy, pauses, api-tokens, sign-outs]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [clusters, agents, health, allowances, rollouts, rejection-index, deliveries, sink-lines]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incidents, alerts, rechecks, agent-tasks, scans]
              # A scan writes a cluster's credentials, and removing the cluster deletes them.
              - &keepCredentials
                Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [inventories, credentials, credential-index]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: [!GetAtt RemediateQueue.Arn, !GetAtt RecheckQueue.Arn]
              - &unseal
                Effect: Allow
                Action: [kms:GenerateDataKey, kms:Decrypt]
                Resource: !GetAtt Key.Arn
              - &assumeForEks
                Effect: Allow
                Action: sts:AssumeRole
                Resource:
                  !Join ["", ["arn:", !Ref AWS::Partition, ":iam::*:role/", "${param:eksRoleNames, 'fleetmend-*'}"]]
              # Lambda needs this in a VPC, and the managed policy lacks it. The action takes no narrower resource.
              - &describeSubnets
                Fn::If:
                  - InVpc
                  - { Effect: Allow, Action: ec2:DescribeSubnets, Resource: "*" }
                  - !Ref AWS::NoValue

  NotifyRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: notify
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt NotifyLogGroup.Arn
              - *wake
              - *writeListing
              - *readListing
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [policy, clusters]
              - *readClusters
              - Effect: Allow
                Action: [dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [pauses, clusters]
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [incidents, alerts, threads, slack-lines, deliveries, sink-lines, allowances, pull-requests]
              - Effect: Allow
                Action: [dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [audit, audit-index]
              - Effect: Allow
                Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt NotifyQueue.Arn
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref SlackSecret, !Ref GitSecret, !Ref SinkSecret]

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      ManagedPolicyArns: *vpcAccess
      Policies:
        - PolicyName: api
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ApiLogGroup.Arn
              - *wake
              - *writeListing
              - *readListing
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query, dynamodb:DeleteItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [clusters, agents, agent-tasks, forwarder-tokens, health, pauses, sessions, sign-outs, scans]
              - Effect: Allow
                Action: [dynamodb:BatchGetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [agents, pauses]
              - *keepCredentials
              - *readClusters
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys:
                      [
                        incidents,
                        policy,
                        policy-versions,
                        health,
                        api-tokens,
                        alerts,
                        audit,
                        audit-index,
                        rollouts,
                        rechecks,
                        sink-lines,
                        rejection-index,
                        removed-clusters,
                        cluster-names,
                        pull-requests,
                      ]
              - &readDue
                Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub "${Table.Arn}/index/due"
              - *unseal
              - *assumeForEks
              - *describeSubnets
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref AdminTokenSecret, !Ref OidcSecret]

  TryoutRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: tryout
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt TryoutLogGroup.Arn
              - *wake
              - *writeListing
              - *readListing
              - *readClusters
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [policy, clusters, api-tokens, sessions]
              # A test that gets through sends what was held back, to wherever policy routes it now.
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [incidents, alerts, threads, sink-lines]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref AdminTokenSecret, !Ref OidcSecret, !Ref SlackSecret, !Ref SinkSecret]

  SlackRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: slack
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SlackLogGroup.Arn
              - *wake
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:Query]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [policy, incidents, alerts, rollouts]
              - *readClusters
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [pauses, presses, rollouts, audit, audit-index]
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Ref SlackSecret

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: *forLambda
      Policies:
        - PolicyName: sweep
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt SweepLogGroup.Arn
              - *wake
              - Effect: Allow
                Action: [dynamodb:GetItem]
                Resource: !GetAtt Table.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [backfills]
              - *readDue
