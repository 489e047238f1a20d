// The order of the page. `room` is the least width of a figure; `choices` are menus, whose values go to figures().

const domainMenu = (has) => ({title: 'Domain', options: () => DOMAINS.filter(has)});
const isAnalyzed = (measure) => (domain) => GROUPS.some((group) => rowsFor(group, measure, domain).length > 0);

const SECTIONS = [
  {title: 'Accuracy matrix', room: 300,
   note: 'Read down a column to follow a domain. An outlined cell is a moment when it was learnt.',
   figures: () => having('accuracy').map(accuracyMatrix)},
  {title: 'Through training', room: 300,
   note: 'Accuracy on each domain from the moment its turn comes. A fall after a boundary is forgetting.',
   figures: () => GROUPS.map(accuracyThroughTraining)},
  {title: 'Comparison', room: 380,
   note: 'Overall accuracy counts the test images of all domains, learnt or not, so larger domains weigh more. ' +
         'The bars of final accuracy have their 95% intervals.',
   figures: () => [
     ...overlays((group) => `Accuracy on ${group.domains[0]}, the first domain`, (group) => accuracyCurve(group, 0)),
     ...overlays(() => 'Overall accuracy',
                 (group) => group.measures.overall.map((row) => ({...row, at: row.lesson + 1, dot: true}))),
     barsByDomain('Final accuracy', ACCURACY, (row, group) => `${percent(row)}\n${cellMargins(group, row)}`,
                  (group) => group.measures.accuracy.filter((row) => row.lesson === group.lessons_learnt - 1)
                    .map((row) => ({...row, interval: group.intervals[row.lesson][row.domain]})))]},
  {title: 'Buffer size', room: 380, note: 'A method with no buffer is a level line.',
   figures: () => [againstBufferSize('Final accuracy', 'last_accuracy'),
                   againstBufferSize('Average forgetting', 'average_forgetting')]},
  {title: 'Loss', room: 480,
   note: 'Means over neighbouring steps, in a band from the lowest to the highest of them.',
   figures: () => having('loss').map(loss)},
  {title: 'Drift', room: 300,
   note: 'The mean squared change in features at each update, on the memory or on 50 early images.',
   figures: drifts},
  {title: 'Calibration', room: 380,
   note: 'For the final network. Larger logits on the last domain than on the first show a bias to what is recent. ' +
         'Under the diagonal, a network is surer than it should be.',
   choices: [{title: 'Reliability on', options: () => [null, ...DOMAINS.filter(isAnalyzed('bin_accuracy'))]}],
   figures: (domain) => [
     barsByDomain('Logit norm', {title: 'Mean norm of the logits'}, (row) => withSpread(row, plain),
                  (group) => group.measures.logit_norm.filter((row) => row.domain >= 0)),
     barsByDomain('Calibration error', {title: 'Calibration error', format: '%'}, percent,
                  (group) => group.measures.calibration_error),
     reliability(domain)]},
  {title: 'Replay memory', room: 480,
   note: 'What it holds at the end, and in which epoch of its domain each image came in.',
   figures: () => having('memory_by_epoch').flatMap(memory)},
  {title: 'Confusion', room: 300, note: 'What the final network takes each class for, in % of its test images.',
   choices: [domainMenu(isAnalyzed('confusion'))],
   figures: (domain) => GROUPS.map((group) => confusion(group, domain))},
  {title: 'Images', room: 600, note: 'The first test image of each class, as the network gets it.',
   figures: () => [DATA.pictures.length > 0 && samplePictures()]},
  {title: 'Attention', room: DATA.pictures.some(isLarge) ? 1000 : 650,
   note: 'Where the third stage responds, from violet (least) to yellow (most). Small images give coarse maps.',
   choices: [domainMenu(hasExamples)],
   figures: (domain) => SHOWN.map((group) => DATA.pictures.length > 0 && attention(group, domain))},
  {title: 'Logits', room: 300,
   note: 'For one image, just after its domain was learnt and at the end, with the class predicted.',
   choices: [domainMenu(hasExamples), {title: 'Picture', options: exampleClasses}],
   figures: (domain, name) => SHOWN.map((group) => logits(group, domain, name))},
];
