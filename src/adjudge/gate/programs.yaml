# What programs do. docs/gate.md gives the format, and `gate.programs` in adjudge.yaml adds to it.
# A key can list several names. A bare kind stands for {does: KIND}.
programs:
  project script: {reader: project_script}

  # Reading
  ? cat tac head tail wc nl od hexdump strings file stat du cut paste join comm column fold fmt rev
    expand unexpand diff cmp sdiff diff3 colordiff md5sum md5 sha1sum sha256sum sha512sum shasum cksum b2sum sum
    zcat bzcat xzcat zstdcat zless zgrep zdiff zipinfo bat less more pr look tsort nm objdump readelf otool ldd size c++filt
    cloc tokei scc mdls exiv2 identify pdfinfo mediainfo ffprobe lsattr getfacl csvlook csvstat csvcut js-yaml xcbeautify xcpretty tap-spec pino-pretty addr2line xsv glow delta difft
  : read
  ? echo printf true false test [ [[ pwd whoami id groups uname uptime which whereis whatis type hash
    apropos man info help basename dirname realpath readlink seq expr bc dc cal sleep wait yes tr nproc getconf
    locale tty tput clear printenv ps pgrep pidof pstree top htop free df vmstat iostat mpstat lsof lscpu lsblk lsusb
    lspci lsmod ss netstat who w last users logname getent jobs exit return break continue set shift shopt umask ulimit
    let dirs history factor numfmt uuidgen sw_vers system_profiler vm_stat ioreg lsb_release mdfind locate findmnt blkid
    nvidia-smi pkg-config ls exa eza lsd dir envsubst getopt sync disown symbols sample spindump atos
  : {does: read, no_files: true}
  ":": {does: read, no_files: true}
  dig nslookup host whois ping ping6 traceroute tracepath mtr: {does: fetch, wary: true}
  grep egrep fgrep ag ack:
    {does: read, skips: 1, tree_flags: -r -R --recursive, values: -m -A -B -C --include --exclude --exclude-dir, reads: -f, runs: --pager}
  rg: {does: read, skips: 1, tree: true, values: -m -A -B -C -g --glob -t --type -T, flags: {--pre --hostname-bin: unknown}}
  jq gojq: {does: read, skips: 1, values: --arg --argjson}
  yq: {does: read, skips: 1, flags: {-i --inplace: write, -s --split-exp: unknown}}
  xmllint: {does: read, writes: -o --output, flags: {--shell: unknown}, long_flags: true}
  tree: {does: read, no_files: true, writes: -o}
  sort: {does: read, wary: true, abbreviates: true, values: -k -t -S -T, writes: -o --output, flags: {--compress-program: unknown}}
  shuf iconv base64 base32 basenc: {does: read, writes: -o --output}
  uniq: {reader: last_is_written, values: -f -s -w}
  xxd: {reader: last_is_written, values: -l -s -c -g -o -n}
  date: {does: read, no_files: true, values: -d -r --date, flags: {-s --set: change}}
  hostname: {does: change, bare: read}
  fzf: {does: read, no_files: true, runs: --preview --info-command, flags: {--listen --listen-unsafe: change, --bind: unknown}}
  find: {reader: find}
  fd fdfind: {reader: fd, values: -e -t -E -d --extension --type --exclude --max-depth}
  sed gsed: {reader: sed, abbreviates: true, values: -e --expression -l -f --file, flags: {-i --in-place: write, -f --file: unknown}}
  awk gawk mawk nawk: {reader: awk, values: -F -v -e --source -f --file -i --include -l -E, flags: {-f --file -l -E: unknown, -i --include: write}}

  # Files
  mkdir: {does: write, operands: true, values: -m}
  touch: {does: write, operands: true, values: -d -t -r}
  tee sponge dos2unix unix2dos: {does: write, operands: true}
  mktemp: {does: read, no_files: true}
  chmod: {does: write, operands: true, flags: {-R --recursive: change}}
  chown chgrp chattr setfacl: change
  rm unlink: {does: delete, operands: true, tree_flags: -r -R --recursive}
  rmdir: {does: write, operands: true}
  trash trash-put: {does: delete, operands: true, tree: true}
  rimraf del-cli: {does: delete, operands: true, tree: true, is_tool: true}
  shred srm truncate: {does: delete, operands: true, values: -s -n --size}
  cp install: {reader: copy, sources: copied, values: -t --target-directory -m -S, flags: {-l -s --link --symbolic-link -d: unknown}}
  mv: {reader: copy, sources: moved, values: -t --target-directory -S}
  ln: {reader: copy, sources: linked, values: -t --target-directory}
  rsync scp:
    reader: copy
    sources: copied
    remote: true
    values: --exclude --include -e --rsh -P -i
    flags: {--delete --del --delete-before --delete-after --delete-during --delete-delay --delete-excluded --remove-source-files: destroy}
  dd: {reader: dd}
  apply_patch applypatch: {reader: apply_patch}
  patch: {does: unknown, flags: {--dry-run: read}}
  tar bsdtar gtar:
    reader: archive
    does: unknown
    values: -f --file -C --directory --exclude -T
    flags:
      -t --list -d --diff: read
      -x --extract --get: write
      -c --create -r --append -u --update: stage
      --remove-files --delete: destroy
      --to-command -I --use-compress-program --checkpoint-action -P --absolute-names -F --rsh-command: unknown
  unzip: {reader: archive, does: write, values: -d -x, flags: {-l -t -v -p -c -z -Z: read}}
  zip: {does: write, operands: true, flags: {-m --move: destroy, -sf --show-files: read, -TT: unknown}}
  gzip gunzip bzip2 bunzip2 xz unxz zstd unzstd lz4:
    {does: write, operands: true, writes: -o, flags: {-c --stdout --to-stdout -l --list -t --test: read}}
  7z 7za 7zz 7zr: {sub: {l t i h b: read, a u x e rn: change, d: destroy}}
  mkfs mkfs.* mke2fs wipefs blkdiscard mkswap newfs: ruin
  fdisk gdisk sgdisk parted cfdisk sfdisk: {does: destroy, flags: {-l --list: read}}

  # Wrappers
  env: {wraps: 0, values: -u --unset, folder: -C --chdir, runs: -S --split-string}
  command: {wraps: 0, flags: {-v -V: read}}
  builtin nohup setsid unbuffer chronic caffeinate rtk dotenv busybox xvfb-run: {wraps: 0}
  cross-env: {wraps: 0, is_tool: true}
  exec: {wraps: 0, values: -a}
  arch: {wraps: 0, long_flags: true, values: -arch}
  time: {wraps: 0, values: -f --format, writes: -o --output}
  nice ionice: {wraps: 0, values: -n -c --adjustment}
  stdbuf: {wraps: 0, values: -i -o -e}
  timeout gtimeout: {wraps: 1, values: -s -k --signal --kill-after}
  taskset chrt: {wraps: 1}
  flock: {wraps: 1, values: -w -E, runs: -c}
  watch: {wraps: 0, as_script: true, values: -n --interval}
  strace ltrace valgrind: {wraps: 0, values: -e -s, writes: -o --log-file, flags: {-p: change}}
  sudo doas: {wraps: 0, does: change, values: -u -g -p -h --user, bare: change}
  xargs: {reader: xargs, values: -I -J -n -P -L -s -d -E -a --arg-file --max-args --max-procs --delimiter}
  sh bash zsh dash ksh source . eval trap: {reader: shell, values: -o -O --rcfile}
  ssh sftp mosh nc ncat netcat socat telnet ftp mail sendmail: send
  kill pkill killall crontab at mount umount open xdg-open osascript say su passwd: change
  shutdown reboot halt poweroff userdel groupdel dropdb dropuser: destroy
  alias unalias enable: {does: unresolved, bare: read}

  # Interpreters
  python pypy py:
    {reader: interpreter, modules: true, code: -c, values: -c -W -X, flags: {-V --version -h --help: read}}
  node nodejs tsx ts-node:
    reader: interpreter
    is_tool: true
    code: -e --eval -p --print
    values: -e --eval -p --print -r --require --import --loader -P --project
    flags: {-v --version -c --check: read, --test: test, --run: run}
  ruby: {reader: interpreter, code: -e, values: -e -I -r, flags: {-v --version -c: read, -i: write}}
  perl: {reader: interpreter, code: -e -E, values: -e -E -I -M, flags: {-v -c: read, -i: write}}
  php: {reader: interpreter, code: -r, values: -r -d -S -t, flags: {-v --version -l -m -i --ini: read, -S: run}}
  lua luajit Rscript julia elixir: {reader: interpreter, code: -e -E, values: -e -E, flags: {-v --version: read}}

  # Test runners, compilers and checkers
  ? pytest py.test unittest doctest nose2 behave rspec cucumber phpunit pest paratest behat mocha ava tap jasmine karma
    ctest prove bats busted gotestsum ginkgo testcafe nyc c8
  : {does: test, is_tool: true, writes: --junitxml --junit-xml --basetemp, flags: {--collect-only --co: run, --snapshot-update: write}}
  jest vitest: {does: test, is_tool: true, flags: {-u --updateSnapshot --update: write}}
  playwright cypress: {is_tool: true, sub: {test run: {does: test, flags: {-u --update-snapshots: write}}, show-report verify: run, install: change}}
  tox nox: {does: tasks, bare: test, values: -e -s}
  coverage: {does: run, sub: {run: test}}
  ? mypy dmypy pyright basedpyright pylint flake8 pycodestyle pydocstyle pyflakes bandit vulture radon ty pyre pipdeptree
    pip-audit deptry lint-imports py_compile compileall cProfile timeit pydoc build sphinx-build pdoc shellcheck hadolint
    actionlint yamllint codespell vale cppcheck phpstan psalm phpcs phpmd brakeman reek srb steep bundle-audit bundler-audit
    staticcheck govulncheck gosec revive detekt checkstyle hlint luacheck tflint knip depcheck madge svelte-check vue-tsc
    tsc javac kotlinc scalac javap jdeps ghc gcov gcovr lcov genhtml llvm-cov protoc mockgen stringer sqlc swag wire
    webpack rollup esbuild parcel tsup swc babel postcss tailwindcss sass lessc typedoc graphql-codegen doxygen
    uvicorn gunicorn hypercorn streamlit nodemon venv virtualenv cython maturin pyinstaller gdb lldb pdflatex latexmk
  : {does: run, is_tool: true, writes: --outDir --outfile --out-dir --outdir}
  gcc g++ cc c++ clang clang++ rustc nvcc gfortran swiftc: {does: run, writes: -o}
  java: {does: tasks, long_flags: true, values: -cp -classpath --class-path -jar -p --module-path}
  jar: {sub: {tf tvf -tf -tvf: read}, flags: {-t --list: read}}
  hyperfine: {wraps: 0, as_script: true, values: -w --warmup -r --runs -m -M, runs: -p --prepare -s --setup -c --cleanup, writes: --export-json --export-csv --export-markdown}
  jupyter: {sub: {nbconvert execute: {does: run, writes: --output}, kernelspec: {does: verbs}}}
  ? wasm-pack trunk cross cargo-nextest tauri electron-vite vsce changeset size-limit api-extractor tsd attw publint
    ember elm spago dotnet-ef xcrun tuist xcodegen fastlane conan vcpkg autoreconf scarb forge hardhat truffle dbt dvc
    react-scripts vue-cli-service react-native sequelize-cli fastapi celery goose
    tree-sitter papermill quarto typst platformio pio idf.py west
    air templ oapi-codegen goreleaser ko kubebuilder controller-gen mill scala-cli clj clojure bb gleam shards crystal nim
  : {does: tasks, is_tool: true}
  ? erb_lint erblint haml-lint slim-lint sorbet tapioca yard rdoc djlint interrogate pydoclint semgrep zizmor typos
    cspell commitlint depcruise ts-prune tsgo type-coverage htmlhint lychee xenon mutmut stryker infection deptrac
    parallel_rspec parallel_test errcheck golint gocyclo benchstat dlv cpplint iwyu scan-build bear flawfinder
    lint-staged ts-jest tsc-alias cucumber-js jscpd wait-on stubgen pip-licenses robot mockery gopls
    autoconf ctags tfsec checkov kubeconform pmd spotbugs scalafix credo dialyzer sobelow gitleaks taplo pyrefly py-spy memray pytest-watch ptw
  : {does: run, is_tool: true}
  pandoc dot openapi-typescript: {does: run, is_tool: true, writes: -o --output}
  json.tool: {reader: last_is_written, values: --indent}
  http.server: change
  vite next nuxt nuxi astro svelte-kit remix ng nest storybook gatsby docusaurus mkdocs hugo jekyll zola mdbook expo buf:
    {does: tasks, is_tool: true}

  # Formatters
  black isort ruff-format: {does: write, tree: true, values: -l --line-length --profile --config, flags: {--check --check-only --diff -c: read}}
  rustfmt swiftformat stylua csharpier ormolu pint phpcbf: {does: write, tree: true, values: --edition, flags: {--check --lint --test: read}}
  pyupgrade nbstripout fourmolu ocamlformat scalafmt google-java-format ktfmt cljfmt docformatter mdformat cmake-format: {does: write, tree: true}
  ruff:
    values: --config --select --ignore --line-length --extend-select --output-format --target-version --exclude
    writes: -o --output-file
    does: read
    sub:
      check lint: {does: read, tree: true, flags: {--fix --fix-only --add-noqa: write}}
      format: {does: write, tree: true, flags: {--check --diff: read}}
      clean: run
  eslint stylelint oxlint markdownlint markdownlint-cli2 clang-tidy ktlint standard xo:
    {does: run, is_tool: true, tree: true, values: -c --config --ext --max-warnings -p --rule --format, flags: {--fix -F: write}}
  prettier: {does: read, is_tool: true, tree: true, values: --config --log-level, flags: {-w --write: write}}
  gofmt goimports gofumpt shfmt: {does: read, tree: true, values: -local -i, flags: {-w: write}}
  clang-format autopep8 yapf autoflake: {does: read, tree: true, flags: {-i --in-place: write}}
  rubocop standardrb: {does: run, tree: true, values: --only --except -c --format, flags: {-a -A --autocorrect --autocorrect-all --auto-correct --fix -x: write}}
  biome golangci-lint swiftlint sqlfluff dprint:
    {is_tool: true, does: run, sub: {check lint format run ci: {does: run, tree: true, flags: {--write --fix --apply: write}}, fmt fix: {does: write, tree: true}}}
  php-cs-fixer rector: {does: write, tree: true, skips: 1, flags: {--dry-run: read}}
  pre-commit: {sub: {run validate-config: run, install autoupdate: change}}

  # Task runners and frameworks
  make gmake ninja:
    {does: tasks, bare: run, folder: -C --directory, values: -f --file -j -l -t, flags: {-n --dry-run --just-print: read, --eval: unknown}}
  just task rake invoke inv poe mage grunt gulp scons stack cabal lein sbt ant rebar3 dune nimble bazel bazelisk buck2 meson zig:
    {does: tasks, values: -f -C --justfile, flags: {--list -l -T --tasks --dry-run: read}}
  turbo nx lerna: {does: tasks, is_tool: true, values: --filter --scope --projects}
  gradle gradlew: {does: tasks, wrapper_script: true, long_flags: true, values: --tests -x -p --configuration --dependency --args}
  mvn mvnw: {does: tasks, wrapper_script: true, long_flags: true, values: -pl -f -P -T}
  cmake: {does: run, long_flags: true, flags: {--install: change, -E -P: unknown}}
  manage.py django-admin artisan rails console flask alembic: {does: tasks, wrapper_script: true, values: -m --app, sub: {runner r: unresolved}, flags: {-c --command --execute: unknown}}
  prisma drizzle-kit knex sequelize typeorm diesel sqlx: {does: tasks, is_tool: true, values: --name}
  xcodebuild: {does: run, long_flags: true}
  mix: {does: tasks}
  swift: {does: tasks, values: -c --configuration --filter}
  dart flutter: {does: tasks, sub: {pub: {sub: {get upgrade: install, add: dependency, deps outdated: read, run: run, publish: deploy}}}}

  # Package managers
  npm pnpm yarn bun:
    wraps_others: true
    bare: install
    values: -w --workspace --filter -F
    folder: --prefix --cwd -C --dir
    flags: {-v --version: read, -e --eval: unresolved}
    sub:
      run run-script: {does: tasks, bare: read}
      workspace workspaces: {does: tasks}
      test t: {does: test, flags: {-u --updateSnapshot: write}}
      start build pack rebuild dedupe prune: run
      ci: install
      install i add update up upgrade: {does: dependency, bare: install, flags: {-g --global --registry: change}}
      uninstall remove rm un: {does: install, flags: {-g --global: change}}
      ls list ll la why explain outdated view v info show search help root bin prefix whoami ping fund doctor query licenses: read
      audit: {does: install, bare: read}
      config pkg cache store: {does: verbs}
      exec x dlx: {wraps: 0}
      publish unpublish deprecate dist-tag owner access token star unstar org team profile hook: deploy
      link unlink login logout adduser global version init create set: change
  npx pnpx bunx uvx corepack: {wraps: 0, values: --from --with --python, flags: {-p --package -c --call: foreign}}
  pip:
    flags: {-V --version: read}
    sub:
      install: {does: dependency, bare: install, values: -r --requirement -c -e --editable, flags: {--user -i --index-url --extra-index-url --break-system-packages -t --target: change}}
      list show freeze check index inspect debug hash help: read
      wheel download: run
      uninstall: change
      config cache: {does: verbs}
  pip-compile pip-sync: install
  pipx: {sub: {run: {wraps: 0}, list: read}}
  uv:
    folder: --directory
    values: --project --python -p
    sub:
      run: {wraps: 0, modules: true, values: --with --extra --group --package --env-file}
      sync lock venv remove: install
      add: {does: dependency, values: --group --optional}
      build init: run
      tree export version help: {does: read, writes: -o --output-file}
      pip: {sub: {install: {does: dependency, bare: install, values: -r -e, flags: {--system: change}}, compile sync: install, list show freeze check tree: read}}
      python tool cache self: {does: verbs, sub: {dir find: read, run: {wraps: 0}}}
      publish: deploy
  poetry pdm pipenv hatch rye pixi:
    sub:
      run: {wraps: 0, or_task: true}
      install sync lock update remove: {does: install, values: --with --extras -E}
      add: dependency
      build: run
      test: test
      fmt: {does: write, tree: true, flags: {--check: read}}
      show list check graph search about info export: {does: read, writes: -o --output}
      env: {does: verbs}
      publish: deploy
  twine: {sub: {check: read, upload: deploy}}
  conda mamba micromamba: {does: verbs, sub: {run: {wraps: 0, values: -n -p}, activate deactivate: read}}
  cargo:
    values: --manifest-path -p --package --features -Z
    sub:
      build b check c run r doc bench expand clean fetch miri asm bloat udeps machete deny audit package: run
      test t nextest tarpaulin llvm-cov: test
      insta: {does: test, sub: {accept review: write}}
      clippy: {does: run, tree: true, skips: 99, flags: {--fix: write}}
      fmt fix: {does: write, tree: true, skips: 99, flags: {--check: read}, sub: {--check: read}}
      add: dependency
      update remove rm generate-lockfile vendor: install
      new init: {does: write, tree: true}
      tree metadata search info version help locate-project pkgid verify-project read-manifest outdated report: read
      xtask make: {does: tasks}
      install uninstall login logout: change
      publish yank owner: deploy
  nvm fnm: {does: verbs, sub: {use which current: read}}
  nix: {sub: {build: run, flake: {sub: {check: run, show metadata: read}}}}
  rustup pyenv rbenv asdf mise sdk: {does: verbs, sub: {which versions current: read}}
  go:
    long_flags: true
    sub:
      build run vet generate tool clean: {does: run, long_flags: true, writes: -o, flags: {-modcache: change, -exec -toolexec: unknown}}
      test: {does: test, long_flags: true, writes: -coverprofile -o, flags: {-update: write}}
      fmt fix: {does: write, tree: true}
      get: dependency
      mod work: {does: install, sub: {graph why verify: read}}
      list version doc help: read
      env: {does: read, flags: {-w -u: change}}
      install: change
  bundle bundler:
    {bare: install, sub: {exec: {wraps: 0, or_task: true}, install update lock: install, add: dependency, check list show info outdated platform audit version: read}}
  gem: {does: verbs, sub: {build: run, which contents env: read}}
  composer:
    does: tasks
    sub: {install update dump-autoload dumpautoload remove: install, require: dependency, show validate outdated why depends audit licenses diagnose: read, global self-update: change}
  dotnet:
    does: unknown
    flags: {--info --version --list-sdks --list-runtimes: read}
    sub:
      build run clean pack publish watch msbuild new sln csharpier: run
      test: test
      restore: install
      format: {does: write, tree: true, skips: 99, flags: {--verify-no-changes: read}}
      add: dependency
      list: read
      tool: {sub: {restore: install, list: read, run: run}}
      ef: {does: tasks}
      nuget: {does: verbs}
  deno: {sub: {task: {does: tasks}, test: test, check lint run compile bench doc info: run, fmt: {does: write, tree: true, flags: {--check: read}}, install cache: install, add: dependency}}
  pod: {sub: {install: install, outdated list search: read}}
  brew apt apt-get apt-cache dnf yum apk zypper port snap flatpak winget choco:
    {does: verbs, sub: {outdated deps uses leaves policy madison desc depends rdepends doctor formulae casks options missing config home cat: read}, flags: {--prefix --cellar --repository: read}}
  dpkg rpm pacman: {does: change, flags: {-l -L -s -S --list -q -Q: read}}

  git:
    reader: git
    values: -C -c --git-dir --work-tree --namespace --config-env
    sub:
      ? status log show diff blame annotate shortlog describe rev-parse rev-list cat-file ls-tree merge-base name-rev
        show-ref show-branch for-each-ref count-objects check-ignore check-attr check-ref-format check-mailmap cherry range-diff whatchanged
        diff-tree diff-files diff-index fsck verify-commit verify-tag verify-pack var help version
      : {does: read, no_files: true, writes: --output, flags: {--ext-diff: unknown}}
      grep ls-files: {does: read, tree: true, no_files: true, flags: {-O --open-files-in-pager: unknown}}
      ls-remote fetch: {does: fetch, flags: {--upload-pack -u: unknown}}
      add init: stage
      commit: {does: commit, values: -m -F --message, flags: {--no-verify -n: change}}
      revert cherry-pick merge am: {does: commit, values: -m, flags: {--abort --continue --no-commit: worktree}}
      pull apply: {does: worktree, flags: {--check --stat --numstat: read, --force -f: history}}
      switch checkout: {does: worktree, abbreviates: true, values: -b -c, flags: {-f --force --discard-changes -B -C --ours --theirs -p: history, -b -c: stage}}
      restore: {does: history, values: -s --source}
      rebase: {does: history, flags: {--continue --abort --show-current-patch: worktree}}
      reset: {does: stage, abbreviates: true, flags: {--hard --merge --keep: history}}
      rm: {does: write, operands: true, tree_flags: -r, flags: {-f --force: delete, --cached: stage}}
      mv: {does: write, operands: true, tree: true}
      clean: {does: history, flags: {-n --dry-run: read}}
      push: {does: send, abbreviates: true, flags: {-f --force --force-with-lease --mirror -d --delete --prune: history}}
      branch:
        does: stage
        bare: read
        values: --contains --merged --no-merged --sort --format --points-at
        flags: {-D -M -C -f --force: history, -l --list: read, -d --delete -m -u --set-upstream-to --unset-upstream: stage}
      tag: {does: stage, bare: read, values: -m --contains --sort --points-at, flags: {-l --list -v -n: read, -d --delete -f --force: history}}
      stash: {does: worktree, bare: worktree, values: -m, sub: {list show: read, drop clear: history}}
      remote: {does: change, bare: read, sub: {show get-url: read}}
      worktree: {sub: {list: read, add: {does: write, operands: true, values: -b}, prune: stage, remove: destroy}}
      submodule: {bare: read, sub: {status summary: read, update init sync: {does: install, flags: {-f --force: history}}, deinit: destroy}}
      reflog: {does: read, sub: {expire delete drop: history}}
      notes lfs sparse-checkout: {does: verbs, sub: {ls-files env: read}}
      bisect: {does: worktree, sub: {run: {wraps: 0}, log: read}}
      symbolic-ref: {does: read, flags: {-d --delete: history}}
      hash-object: {does: read, flags: {-w: stage}}
      config: change
      format-patch archive bundle: {does: stage, writes: -o --output}
      clone: download
      gc prune filter-branch filter-repo update-ref replace: history

  # The network and databases
  curl:
    reader: http
    method: -X --request
    values: -X --request -H --header -A -e -u --user -m --max-time -w --write-out -x -b -r -d -F -T -K --url --data --json --connect-timeout --retry
    writes: -o --output -D --dump-header -c --cookie-jar --trace --trace-ascii --stderr
    reads: -T --upload-file
    flags:
      ? -d --data --data-raw --data-binary --data-ascii --data-urlencode --json -F --form --form-string -T --upload-file
        --mail-rcpt --mail-from -Q --quote
      : send
      -O --remote-name --remote-name-all --output-dir: download
      -K --config: unknown
  wget:
    reader: http
    does: download
    method: --method
    values: --method --header -T -t
    writes: -O --output-document -o -P --directory-prefix
    flags: {--spider: fetch, --post-data --post-file --body-data --body-file: send, -e --execute: unknown}
  http https xh: {reader: http, items: true, method: --method, writes: -o --output, flags: {-d --download: download}}
  psql: {reader: sql, code: -c --command, values: -c --command -d -h -p -U -f -v -F -P, writes: -o --output, flags: {-l --list -V --version --help: read, -f --file: unknown}}
  mysql mariadb: {reader: sql, code: -e --execute, values: -e --execute -h -P -u -D, flags: {-V --version --help: read}}
  sqlcmd: {reader: sql, code: -Q -q, values: -Q -q -S -d -U -P, writes: -o, flags: {--version --help: read, -i: unknown}}
  sqlite3 duckdb: {reader: sql, skips: 1, long_flags: true, code: -c -s -cmd, values: -c -s -cmd -separator, flags: {-version --version -help --help: read, -init: unknown}}
  pg_isready pg_dump mysqldump: {does: read, writes: -f --file --result-file}
  redis-cli: {does: verbs, values: -h -p -n -a -u, sub: {PING GET KEYS INFO TTL TYPE EXISTS DBSIZE SCAN HGETALL ping keys ttl dbsize: read, FLUSHALL FLUSHDB DEL flushall flushdb: destroy}}

  # Containers, clusters and clouds
  docker podman nerdctl:
    values: -H --host --context -c
    flags: {-H --host --context -c: change}
    does: verbs
    sub:
      ps images top port stats events diff: read
      build: {does: run, flags: {--push: deploy}}
      exec run: change
      rmi: destroy
      compose: &compose
        values: -f --file -p --project-name --profile --env-file
        sub:
          ps logs config images top ls version port events: read
          build pull up: run
          down rm: {does: change, flags: {-v --volumes --rmi: destroy}}
          exec run: {wraps: 1, values: -e -u -w --env --user --workdir, flags: {-v --volume --entrypoint: change}}
          start stop restart: change
      system: {does: verbs, sub: {df events: read}}
  docker-compose podman-compose: *compose
  kubectl oc k:
    values: -n --namespace --context --kubeconfig --cluster --user -o --output -l --selector -c
    does: verbs
    sub:
      get: {does: read, sub: {secret secrets: secret}}
      describe explain logs top api-resources api-versions cluster-info events wait diff kustomize completion: read
      auth: {sub: {can-i whoami: read}}
      config: {does: verbs, sub: {current-context: read, view: {does: read, wary: true, flags: {--raw: secret}}}}
      apply: deploy
      rollout: {does: deploy, sub: {status history: read}}
      drain: destroy
  helm:
    values: -n --namespace --kube-context --kubeconfig
    does: verbs
    sub:
      template lint env verify completion: {does: read, writes: --output-dir, flags: {--post-renderer: unknown}}
      install upgrade rollback: {does: deploy, flags: {--dry-run: read}}
      repo dependency dep plugin: {does: verbs}
  terraform tofu terragrunt:
    long_flags: true
    does: verbs
    sub:
      plan output graph providers validate: {does: read, long_flags: true, writes: -out}
      init get: install
      test: deploy
      fmt: {does: write, tree: true, long_flags: true, flags: {-check: read}}
      apply: deploy
  aws:
    does: verbs
    nouns: configure
    values: --profile --region --output --query --endpoint-url --color --cli-read-timeout --ca-bundle
  ? az azd gsutil bq doctl oci ibmcloud hcloud linode-cli flyctl fly heroku netlify wrangler railway
    supabase firebase pulumi sam serverless sls eksctl kind minikube argocd flux istioctl velero nomad consul
    glab auth0 stripe twilio packer vagrant ansible-galaxy restic borg rclone kopia mc s3cmd
    systemctl launchctl loginctl timedatectl nmcli ufw virsh lxc multipass diskutil tmutil hdiutil defaults security
    profiles rabbitmqctl rabbitmqadmin nats etcdctl skopeo crane promtool jenkins-cli circleci pm2 tmux
  : {does: verbs, values: --project --region --zone --format --subscription -g --resource-group -n --name -o --output --query --profile --filter --app -a}
  vercel: {does: verbs, bare: deploy, flags: {-v --version: read}}
  vault op doppler infisical: {does: secret, bare: read, sub: {status version whoami: read}}
  kustomize: {does: verbs, sub: {build: {does: read, writes: -o --output}}}
  gcloud: {does: verbs, nouns: run, values: --project --region --zone --format --filter --account --configuration}
  gh:
    does: verbs
    nouns: run release label
    values: -R --repo
    sub:
      api: {reader: http, method: -X --method, values: -X --method -H -q --jq -f -F, flags: {-f -F --field --raw-field --input: send}}
      auth: {sub: {status: {does: read, flags: {-t --show-token: secret}}, token: secret}}
  ansible ansible-playbook: {does: deploy, flags: {--syntax-check --list-hosts --list-tasks --list-tags --check -C: read}}
  ansible-doc ansible-inventory ansible-lint ansible-config: {does: read, writes: --output, flags: {--fix: write}}

  # The system
  ip: {does: verbs, long_flags: true, values: -n -f, flags: {-b -batch: unknown}, sub: {addr a address link l route r neigh n neighbor rule netns tunnel maddr: {does: verbs, bare: read}, xfrm tuntap: unknown, monitor: read}}
  ifconfig: {does: change, bare: read}
  cdk: {does: verbs, sub: {watch: deploy, docs notices: read}}
  sysctl: {does: read, no_files: true, flags: {-w -p -f --load --system: change}}
  dmesg: {does: read, flags: {-c -C --clear --read-clear -n -D -E --console-level --console-off --console-on: change}}
  journalctl: {does: read, flags: {--vacuum-size --vacuum-time --vacuum-files: destroy, --rotate --flush --sync --setup-keys --relinquish-var --update-catalog: change}}
  networksetup dscl pkgutil spctl: {does: verbs, flag_verbs: true, long_flags: true}
  xattr: {does: read, flags: {-w -d -c: change}}
  codesign: {does: change, flags: {-d -v --display --verify: read, -s --sign --remove-signature: change}}
  plutil: {does: change, long_flags: true, flags: {-p -lint: read}}
  openssl:
    sub:
      version list help ciphers verify dgst sha256 sha1 md5 rand x509 crl asn1parse: {does: read, long_flags: true, no_files: true, writes: -out}
      s_client: fetch

  # A model must never be able to loosen the gate.
  adjudge:
    does: tamper
    sub: {doctor ask eval compare probe replay fit: run, restore: read, gate: {does: tamper, sub: {why: read}}}

# For `does: verbs`, and for the names of tools that the gate has no other knowledge of.
verbs:
  ? list ls get describe show view status log logs info inspect history diff search find query read fetch lookup
    version help check checks validate verify count scan head cat tail print explain preview whoami du stat stats tree
    snapshots synth synthesize doctor watch wait filter select browse retrieve is exists
  : read
  ? create add set update put edit patch write modify install upgrade enable disable start stop restart reload attach
    detach import export restore rename move mv copy cp upload download sync merge close reopen approve comment review
    login logout configure init apply scale run exec execute invoke submit trigger cancel rotate tag untag lock
    unlock grant assign use switch clone fork pull build save load ssh connect open label annotate mount insert
    replace resize suspend resume pause reboot register transfer checkout rerun change generate
  : change
  send post push notify email pay charge refund buy order reply tweet: send
  deploy publish release promote rollout rollback: deploy
  ? delete remove rm rb del destroy drop purge prune terminate erase wipe truncate flush reset forget kill uninstall
    revoke deregister clear down expire unset
  : destroy
  ? get-secret-value batch-get-secret-value get-parameter get-parameters get-parameters-by-path get-login-password get-session-token
    get-authorization-token print-access-token print-identity-token get-access-token get-credentials access
    find-generic-password find-internet-password dump-keychain decrypt
  : secret

# What a word in the name of a project's task or script says of it. `^` means as its first word.
tasks:
  test tests spec specs e2e pytest jest vitest unit integration coverage cov verify: test
  format fmt fix autofix prettier spotless --fix --write: write
  check --check --check-formatted --dry-run: read
  deploy publish upload ship prod production promote ^release ^apply: deploy
  push: send
  delete erase terminate drop destroy nuke wipe purge flush truncate reset fresh teardown rollback downgrade uninstall: destroy
  down undo redo refresh replant ^zero ^flyway: destroy
  shell dbshell tinker eval: unresolved
