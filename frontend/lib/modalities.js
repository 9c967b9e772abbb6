// What the page says of each kind of data. A plug-in's gets the plain words.

const PLAIN = {
  /** What a model is to be given. */
  wanted: "a batch",
  batch: "A zip of files, in a folder for each class. Those in a folder named unlabelled need none.",
  /** The options of reading that a batch most often needs. */
  batchOptions: ["data.labels_from"],
  /** A file of many samples to answer for. */
  asked: "A file like those that it has learned from.",
  /** curl's arguments for a prediction. */
  request: `-H 'Content-Type: application/json' -d '{"vectors": [[0.1, 0.7, 0.2]]}'`,
  exported: "the head and the class names",
};

/** @type {Record<string, typeof PLAIN>} */
const MODALITIES = {
  images: {
    ...PLAIN,
    wanted: "images",
    batch: "A zip of images, in a folder for each class. Those in a folder named unlabelled need none.",
    batchOptions: ["data.labels_from"],
    request: "-F files=@a.jpg -F files=@b.jpg",
    exported: "the preprocessing, the head and the class names",
  },
  tables: {
    wanted: "a table",
    batch: "A CSV, JSONL, Parquet or Excel table. Rows may lack their label.",
    batchOptions: ["data.label"],
    asked: "A CSV, JSONL, Parquet or Excel table, of up to 10,000 rows.",
    request: "-F files=@rows.csv",
    exported: "the preprocessing, the head and the class names",
  },
  text: {
    wanted: "texts",
    batch: "A table with a column of texts, or a zip of .txt files in a folder for each class. Labels may be missing.",
    batchOptions: ["data.text", "data.label"],
    asked: "A table with a column of texts, or a .txt file with one on each line. Up to 10,000.",
    request: `-H 'Content-Type: application/json' -d '{"texts": ["Where is my card?"]}'`,
    exported: "the tokenizer, the head and the class names",
  },
  vectors: {
    ...PLAIN,
    wanted: "vectors",
    batch: "An .npz of x, y and ids, an .npy, or Parquet with a column of lists. Labels may be missing.",
    asked: "An .npy, an .npz, or Parquet with a column of lists. Up to 10,000 vectors.",
    batchOptions: ["data.label"],
  },
};

/** @param {{modality?: string | null}} owner A model or a run. */
export const wordsFor = ({ modality }) =>
  modality && Object.hasOwn(MODALITIES, modality) ? MODALITIES[modality] : PLAIN;
