name: intempo
# The entry points are installed modules, so a worker has nothing to pull.
pull: []

definitions:
  cpu: &cpu
    name: intempo-cpu
    # A run would otherwise start in a temporary folder, and lose whatever it wrote to a relative path.
    job_variables: &in_this_folder
      working_dir: "{{ $PWD }}"
  gpu: &gpu
    name: intempo-gpu
    job_variables: *in_this_folder

deployments:
  - name: default
    description: Build a MusicBench-style dataset. With no parameters, it builds the starter corpus.
    entrypoint: intempo.flows.deployed.build_musicbench
    work_pool: *cpu
  - name: default
    description: Build a dataset here, then train and evaluate a model on the GPU pool.
    entrypoint: intempo.flows.deployed.build_and_train
    work_pool: *cpu
  - name: default
    description: Train a text-to-music model. A second run goes on from the last checkpoint.
    entrypoint: intempo.flows.deployed.train_model
    work_pool: *gpu
  - name: default
    description: Train the paper's beat and chord predictors.
    entrypoint: intempo.flows.deployed.train_predictors
    work_pool: *gpu
  - name: default
    description: Make music from a prompt.
    entrypoint: intempo.flows.deployed.generate_music
    work_pool: *gpu
  - name: default
    description: Evaluate models on a dataset, or any system's audio against its prompts.
    entrypoint: intempo.flows.deployed.evaluate_model
    work_pool: *gpu
  - name: default
    description: Make a captioned set from music that has no captions.
    entrypoint: intempo.flows.deployed.caption_music
    work_pool: *cpu
  - name: default
    description: Take in new sources, fine-tune on the GPU pool, and promote the result only if it is no worse.
    entrypoint: intempo.flows.deployed.retrain_model
    work_pool: *cpu
    concurrency_limit:
      limit: 1
      collision_strategy: CANCEL_NEW
    schedules:
      - slug: nightly
        cron: "0 3 * * *"
        active: false
  - name: default
    description: Download the audio that a MusicCaps table names.
    entrypoint: intempo.flows.deployed.fetch_audio
    work_pool: *cpu
  - name: default
    description: Check a dataset against its manifest and the data contract.
    entrypoint: intempo.flows.deployed.verify_dataset
    work_pool: *cpu
  - name: default
    description: Write a dataset in another project's layout.
    entrypoint: intempo.flows.deployed.export_dataset
    work_pool: *cpu
  - name: default
    description: Make a dataset of MusicBench's own files.
    entrypoint: intempo.flows.deployed.import_dataset
    work_pool: *cpu
  - name: default
    description: Build a dataset of MIDI token windows. With no parameters, it builds the starter corpus.
    entrypoint: intempo.flows.midi.deployed.build_midi
    work_pool: *cpu
  - name: default
    description: Train the anticipatory transformer. A second run goes on from the last checkpoint.
    entrypoint: intempo.flows.midi.deployed.train_midi
    work_pool: *gpu
  - name: default
    description: Write a MIDI piece from text, or continue, infill or accompany one.
    entrypoint: intempo.flows.midi.deployed.generate_midi
    work_pool: *gpu
  - name: default
    description: Measure a MIDI model's perplexity, and how well it follows prompts.
    entrypoint: intempo.flows.midi.deployed.evaluate_midi
    work_pool: *gpu
