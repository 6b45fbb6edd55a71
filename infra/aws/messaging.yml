Resources:
  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: ${self:custom.name}

  # Takes what a rule could not deliver, and what a function failed on five times.
  DeadLetterQueue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: true

  RemediateQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 1800 # six times the function's timeout
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  RemediateRule:
    Type: AWS::Events::Rule
    DependsOn: Bus
    Properties:
      EventBusName: ${self:custom.name}
      EventPattern:
        source: [fleetmend.internal]
        detail: { worker: [remediate] }
      Targets:
        - Id: queue
          Arn: !GetAtt RemediateQueue.Arn
          DeadLetterConfig: { Arn: !GetAtt DeadLetterQueue.Arn }

  # Routine rechecks have a queue of their own, so that fresh faults never wait behind them.
  RecheckQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 1800 # six times the function's timeout
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  RecheckRule:
    Type: AWS::Events::Rule
    DependsOn: Bus
    Properties:
      EventBusName: ${self:custom.name}
      EventPattern:
        source: [fleetmend.internal]
        detail: { worker: [recheck] }
      Targets:
        - Id: queue
          Arn: !GetAtt RecheckQueue.Arn
          DeadLetterConfig: { Arn: !GetAtt DeadLetterQueue.Arn }

  NotifyQueue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 180 # six times the function's timeout
      SqsManagedSseEnabled: true
      RedrivePolicy: { deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn, maxReceiveCount: 5 }

  NotifyRule:
    Type: AWS::Events::Rule
    DependsOn: Bus
    Properties:
      EventBusName: ${self:custom.name}
      EventPattern:
        source: [fleetmend.internal]
        detail: { worker: [notify] }
      Targets:
        - Id: queue
          Arn: !GetAtt NotifyQueue.Arn
          DeadLetterConfig: { Arn: !GetAtt DeadLetterQueue.Arn }

  RemediateQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref RemediateQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt RemediateQueue.Arn
            Condition:
              ArnEquals: { aws:SourceArn: !GetAtt RemediateRule.Arn }

  RecheckQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref RecheckQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt RecheckQueue.Arn
            Condition:
              ArnEquals: { aws:SourceArn: !GetAtt RecheckRule.Arn }

  NotifyQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref NotifyQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt NotifyQueue.Arn
            Condition:
              ArnEquals: { aws:SourceArn: !GetAtt NotifyRule.Arn }

  DeadLetterQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetterQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: events.amazonaws.com }
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetterQueue.Arn
            Condition:
              ArnEquals: { aws:SourceArn: [!GetAtt RemediateRule.Arn, !GetAtt RecheckRule.Arn, !GetAtt NotifyRule.Arn] }
