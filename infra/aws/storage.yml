Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: dueSet, AttributeType: S }
        - { AttributeName: dueAt, AttributeType: "N" }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: due
          KeySchema:
            - { AttributeName: dueSet, KeyType: HASH }
            - { AttributeName: dueAt, KeyType: RANGE }
          Projection: { ProjectionType: INCLUDE, NonKeyAttributes: [dueFor] }
      TimeToLiveSpecification: { AttributeName: ttl, Enabled: true }
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }

  Key:
    Type: AWS::KMS::Key
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Description: Seals the cluster credentials of ${self:custom.name}
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root" }
            Action: kms:*
            Resource: "*"

  AdminTokenSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: The first admin token of ${self:custom.name}
      GenerateSecretString: { PasswordLength: 48, ExcludePunctuation: true }

  # Empty until a person fills it. A deployment leaves its value alone as long as this line does not change.
  SlackSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: JSON with the botToken and signingSecret of the Slack app of ${self:custom.name}
      SecretString: "{}"

  GitSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: JSON with the FLEETMEND_GIT_TOKEN of ${self:custom.name}, for pull requests
      SecretString: "{}"

  OidcSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: JSON with the FLEETMEND_OIDC_ variables of ${self:custom.name}, for single sign-on
      SecretString: "{}"

  SinkSecret:
    Type: AWS::SecretsManager::Secret
    Properties:
      Description: JSON with the FLEETMEND_SINK_ variables of ${self:custom.name}, for webhooks and pagers
      SecretString: "{}"
