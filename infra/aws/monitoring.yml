# Alarms go to SNS, so that they arrive when Slack, or fleetmend's way to it, is what has broken.
Parameters:
  AlarmEmail: { Type: String, Default: "${param:alarmEmail, ''}" }

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Resources:
  AlarmTopic:
    Type: AWS::SNS::Topic

  AlarmSubscription:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties: { TopicArn: !Ref AlarmTopic, Protocol: email, Endpoint: !Ref AlarmEmail }

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties: &alarm
      AlarmDescription: A message could not be delivered or handled.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{ Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName }]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref AlarmTopic]

  # A message that failed once is hidden for 30 minutes, and its age still counts. The sweep has done its work by then.
  RemediateQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: A message has waited 45 minutes for remediate.
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt RemediateQueue.QueueName }]
      Threshold: 2700

  NotifyQueueAgeAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: Work has waited a quarter of an hour for notify.
      MetricName: ApproximateAgeOfOldestMessage
      Dimensions: [{ Name: QueueName, Value: !GetAtt NotifyQueue.QueueName }]
      Threshold: 900

  OverdueAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: Work stays due, or the sweep is not running.
      Namespace: ${self:custom.name}
      MetricName: OverdueSeconds
      Dimensions: []
      Threshold: 900
      EvaluationPeriods: 2
      TreatMissingData: breaching

  SlackErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: Slack is not taking messages.
      Namespace: ${self:custom.name}
      MetricName: SlackErrors
      Dimensions: []
      Statistic: Sum
      Threshold: 2

  HttpErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: The HTTP API answers with errors. Its access log has their paths.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{ Name: ApiId, Value: !Ref HttpApi }]
      Statistic: Sum
      Threshold: 2

  RemediateErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: The function remediate crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref RemediateLambdaFunction }]
      Statistic: Sum

  NotifyErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: The function notify crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref NotifyLambdaFunction }]
      Statistic: Sum

  AuditErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: The function audit refused a batch of logs, or could not store it. Its log says why.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref AuditLambdaFunction }]
      Statistic: Sum

  SweepErrorsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      <<: *alarm
      AlarmDescription: The function sweep crashed or timed out.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{ Name: FunctionName, Value: !Ref SweepLambdaFunction }]
      Statistic: Sum

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties:
      DashboardName: ${self:custom.name}-${aws:region}
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "metric", "width": 8, "properties": {"title": "Findings", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["${self:custom.name}", "FindingsAccepted"],
            ["${self:custom.name}", "FindingsDeferred"],
            ["${self:custom.name}", "FindingsSkipped"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Runs and Slack", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["${self:custom.name}", "Repaired"],
            ["${self:custom.name}", "Failed"],
            ["${self:custom.name}", "SlackErrors"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Waiting, in seconds", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["${self:custom.name}", "OverdueSeconds"],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${RemediateQueue.QueueName}"],
            ["AWS/SQS", "ApproximateAgeOfOldestMessage", "QueueName", "${NotifyQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Dead letters", "region": "${AWS::Region}", "stat": "Maximum", "metrics": [
            ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetterQueue.QueueName}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "HTTP API", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/ApiGateway", "Count", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "4xx", "ApiId", "${HttpApi}"],
            ["AWS/ApiGateway", "5xx", "ApiId", "${HttpApi}"]]}},
          {"type": "metric", "width": 8, "properties": {"title": "Function errors", "region": "${AWS::Region}", "stat": "Sum", "metrics": [
            ["AWS/Lambda", "Errors", "FunctionName", "${IngestLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${AuditLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${AgentLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${RemediateLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${NotifyLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${ApiLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SlackLambdaFunction}"],
            ["AWS/Lambda", "Errors", "FunctionName", "${SweepLambdaFunction}"]]}}
        ]}
