//! What a user is told about a wrong file.

use cloudup_api::*;

use crate::base::TEXT;

fn errors(edits: &[(&str, &str)]) -> Problems {
    let text = edits.iter().fold(TEXT.to_owned(), |text, (from, to)| text.replacen(from, to, 1));
    load(&[Source::new("c.yaml", text)]).unwrap_err()
}

#[test]
fn spelling_types_and_rules_are_reported_in_one_run() {
    let problems = errors(&[
        ("my-project\n", "my-project\n  sshAcess: []\n"),
        ("role: Node", "role: Nod"),
        ("minSize: 2", "minSize: 5"),
    ]);
    let expected = "\
3 problems in the manifests
c.yaml:8: spec.sshAcess: unknown field
  help: did you mean spec.sshAccess?
c.yaml:18: spec.role: \"Nod\" is not one of Bastion, Master, ControlPlane, APIServer, Node
  help: did you mean Node?
c.yaml:19: spec.minSize: 5 is above maxSize, which is 3
  help: lower `minSize` or raise `maxSize`";
    assert_eq!(problems.to_string(), expected);
}

#[test]
fn a_misspelt_field_is_not_also_reported_as_missing() {
    for edit in
        [("zones", "zoens"), ("project:", "projcet:"), ("region", "regoin"), ("role", "rol")]
    {
        assert_eq!(errors(&[edit]).0.len(), 1, "{edit:?}");
    }
}

#[test]
fn a_wrongly_indented_field_is_told_its_place() {
    let problems = errors(&[("  maxSize: 3", "  maxSize: 3\n  maxSurge: 1")]);
    assert!(problems.0[0].help.contains("spec.rollingUpdate.maxSurge"), "{problems}");
}

#[test]
fn a_problem_is_spelt_as_the_documents_version_spells_it() {
    let problems = errors(&[
        ("v1alpha2\nkind: InstanceGroup", "v1alpha3\nkind: InstanceGroup"),
        ("  maxSize: 3", "  rootVolume:\n    size: 5"),
    ]);
    assert_eq!((&*problems.0[0].path, problems.0[0].place.line), ("spec.rootVolume.size", 20));
}

#[test]
fn a_template_with_a_value_missing_is_refused_but_scripts_keep_their_variables() {
    for (name, words) in [
        ("${NAME}.example.com", "${NAME}"),
        ("{{ .name }}", "{{ .name }}"),
        (".example.com", "DNS name"),
    ] {
        let problems = errors(&[("test.example.com", name)]);
        assert!(problems.to_string().contains(words), "{problems}");
        assert_eq!(problems.0[0].place.line, 4);
    }
    let hook =
        format!("{TEXT}  hooks: [{{manifest: 'ExecStart=/bin/echo ${{HOME}} {{{{ x }}}}'}}]");
    load(&[Source::new("c.yaml", hook)]).unwrap();
}
