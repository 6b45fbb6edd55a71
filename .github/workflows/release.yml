# Publishes a release when a tag such as v0.1.0 is pushed. Tag only a commit that has passed .ci/run.
# docs/contributing.md lists the variables and secrets that this needs. actionlint checks it, but it has never run.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency: release

defaults:
  run:
    shell: bash

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    permissions:
      contents: write # To make the GitHub release.
      id-token: write # To sign the package's provenance.
    env:
      REGISTRY: ${{ vars.REGISTRY }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
          package-manager-cache: false

      - name: Check the tag and the settings
        env:
          HAS_SECRETS: ${{ secrets.NPM_TOKEN != '' && secrets.REGISTRY_PASSWORD != '' && vars.REGISTRY_USER != '' }}
        run: |
          version=$(node --print "require('./package.json').version")
          [ "$GITHUB_REF_NAME" = "v$version" ] || { echo "The tag must be v$version, as in package.json."; exit 1; }
          [[ "$REGISTRY" == */* && "$REGISTRY" == "${REGISTRY,,}" ]] || { echo 'Set the variable REGISTRY in lower case, such as registry.example/team.'; exit 1; }
          [ "$HAS_SECRETS" = true ] || { echo 'Set REGISTRY_USER, REGISTRY_PASSWORD and NPM_TOKEN.'; exit 1; }
          echo "VERSION=$version" >>"$GITHUB_ENV"

      - name: Sign in to npm
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
        run: |
          # The file only names the variable, so steps without the variable cannot read the token.
          registry=$(npm config get registry)
          npm config set --userconfig "$RUNNER_TEMP/npmrc" "${registry#https:}:_authToken" "\${NPM_TOKEN}"
          npm whoami --userconfig "$RUNNER_TEMP/npmrc"

      - name: Build the release
        run: |
          npm ci
          npm run lint
          npm run typecheck
          # npm refuses a provenance that names another repository than the package does.
          npm pkg set "repository.url=git+$GITHUB_SERVER_URL/$GITHUB_REPOSITORY.git"
          # The published charts name the published images.
          sed --in-place "s|^  repository: fleetmend-|  repository: $REGISTRY/fleetmend-|" infra/{chart,backend-chart}/values.yaml
          npm run release

      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4

      - name: Sign in to the registry
        env:
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_PASSWORD"

      - name: Publish the images, for amd64 and arm64
        working-directory: release
        run: |
          publish() {
            docker buildx build --file Dockerfile --target "$1" --platform linux/amd64,linux/arm64 \
              --tag "$2:$VERSION" --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
              --sbom=true --provenance=true --metadata-file "$RUNNER_TEMP/built.json" --push "images/$1"
            echo "$2:$VERSION@$(jq --raw-output '."containerimage.digest"' "$RUNNER_TEMP/built.json")" >>images.txt
          }
          publish forwarder "$REGISTRY/fleetmend-forwarder"
          publish backend "$REGISTRY/fleetmend-backend"

      - name: Publish the charts
        working-directory: release
        run: |
          for chart in charts/*.tgz; do helm push "$chart" "oci://$REGISTRY/charts"; done

      # This comes late, because a version can be published to npm only once.
      - name: Publish the package
        working-directory: release
        env:
          NPM_TOKEN: ${{ secrets.NPM_TOKEN }}
          # npm signs a provenance only for a public repository.
          PROVENANCE: ${{ github.event.repository.visibility == 'public' }}
        run: |
          # A second run of this job finds the package there already.
          [ -z "$(npm view "fleetmend@$VERSION" version 2>/dev/null)" ] || exit 0
          if [[ "$VERSION" == *-* ]]; then tag=next; else tag=latest; fi
          npm publish "./fleetmend-$VERSION.tgz" --userconfig "$RUNNER_TEMP/npmrc" --tag "$tag" --provenance="$PROVENANCE" --access public

      - name: Publish the files and their checksums
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          mkdir assets
          cp "release/fleetmend-$VERSION".{tgz,spdx.json} release/images.txt assets
          # The package and one chart have the same file name.
          for chart in release/charts/*.tgz; do cp "$chart" "assets/chart-${chart##*/}"; done
          (cd assets && sha256sum -- * >../SHA256SUMS)
          gh release create "$GITHUB_REF_NAME" assets/* SHA256SUMS --verify-tag --notes 'Read CHANGELOG.md before you upgrade.'
