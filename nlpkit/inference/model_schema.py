"""The keys of model format 2. docs/model-file.md describes them.

Each table maps a Python identifier to its key in the file. Keys never change within a format: to
rename an identifier, replace its entry with `new_identifier="key"`.
"""

FORMAT_VERSION = 2


def _map_keys(unchanged_keys: str, **renamed_keys: str) -> dict[str, str]:
    return {key: key for key in unchanged_keys.split()} | renamed_keys


# Fields of ModelMetadata.
METADATA_KEYS = _map_keys(
    "task settings input_type labels label_type has_span_labels predicts_word_boundaries column "
    "max_source_length max_target_length scores training data versions is_multi_label"
)
# Fields of Settings.
SETTING_KEYS = _map_keys(
    "cell nonlinearity layers hidden_size embedding_size skip_connections dropout init epochs "
    "epoch_multiplier batch_size learning_rate schedule weight_decay clip_norm precision dev_share "
    "seed max_minutes bidirectional int8 tokenizer spelling extra_affixes word_dropout_alpha "
    "word_substitution_rate subwords vector_size vector_words split_sentences crf lm_loss_weight "
    "pooling ngrams decoder_size reverse_source label_smoothing rdrop_weight beam length_penalty "
    "dev_coverage max_dictionary_pairs recase_rate extra_ngrams beam_margin "
    "metric window horizon bptt linear_crf_weight min_score"
)
# Attributes of the torch modules. A tensor's key is its attribute path, mapped part by part.
TENSOR_KEYS = _map_keys(
    "embedder encoder head embedding feature_embedders filters projection layers directions skips "
    "output transitions rnn norm to_state to_context coverage_projection readout readout_norm "
    "lexicon_gate shapes tables codes scales task_embedder task_gate feature_mean feature_scales"
)


def map_tensor_name(name: str, keys: dict[str, str]) -> str:
    """Map each part of a dotted `name`. Indices, feature names and torch's own parts are kept."""
    return ".".join(keys.get(part, part) for part in name.split("."))
